"""An exported model in a service: one raw dict at a time, and the time to load it."""

import streamcore as sc
from bench.cases.interfaces import click_table
from bench.clicklog import click_log
from bench.harness import Result, best_seconds, case

TRAINING_ROWS = 1_000_000


def trained(space):
    """The files of our whole and pruned exports, and of VW's predict-only model."""
    from vowpalwabbit import Workspace

    files = [space.folder / name for name in ("whole.sc", "pruned.sc", "serving.vwmodel")]
    model = sc.replay(click_log(space, "tsv", TRAINING_ROWS), label="label").model
    sc.export(model, files[0])
    sc.export(model, files[1], max_size="100kB")
    line = ["-d", str(click_log(space, "vw", TRAINING_ROWS)), "-f", str(files[2]), "-b", "20"]
    line += ["--loss_function", "logistic", "--predict_only_model", "--quiet"]
    Workspace(arg_list=line).finish()
    return files


def open_peer(path):
    from vowpalwabbit import Workspace

    return Workspace(arg_list=["-i", str(path), "-t", "--link", "logistic", "--quiet"])


@case
def one_dict(space):
    *ours, theirs = trained(space)
    rows = click_table(space, 100_000).drop_columns("label").to_pylist()
    with click_log(space, "vw").open() as log:
        # VW gets its lines ready made, so the work of formatting a dict is not held against it.
        lines = [line[line.index("|") : -1] for line, _ in zip(log, rows, strict=False)]

    def score(predict, requests):
        for request in requests:
            predict(request)

    peer = open_peer(theirs)
    peer_seconds = best_seconds(lambda: score(peer.predict, lines))
    for name, path in zip(("whole", "100 kB"), ours, strict=True):
        predict = sc.load(path).predict_proba_one
        seconds = best_seconds(lambda predict=predict: score(predict, rows))
        yield Result(f"Score one raw dict, {name} export", "VW predict", seconds, peer_seconds, 5)


@case
def loading(space):
    *ours, theirs = trained(space)
    peer_seconds = best_seconds(lambda: open_peer(theirs))
    for name, path in zip(("whole", "100 kB"), ours, strict=True):
        seconds = best_seconds(lambda path=path: sc.load(path))
        sizes = f"{path.stat().st_size:,} bytes against {theirs.stat().st_size:,}"
        yield Result(f"Load the {name} export", "VW -i", seconds, peer_seconds, 2, note=sizes)
