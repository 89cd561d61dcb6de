import json
import zipfile

import numpy as np
import pytest

import streamcore as sc


@pytest.fixture
def saved(tmp_path):
    rows = [({"site": "ab"[i % 2]}, 0.5 * i) for i in range(20)]
    sc.replay(rows, optimizer="adagrad", bits=7, save=tmp_path / "m.sc")
    return tmp_path / "m.sc"


def test_no_cut_and_no_flipped_bit_loads_wrong(saved):
    whole, model, refused = saved.read_bytes(), sc.load(saved), 0
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for damaged in whole[:place], flipped:
            saved.write_bytes(damaged)
            try:
                loaded = sc.load(saved)
            except sc.ModelFileError:
                refused += 1
            else:
                assert (loaded, loaded.history) == (model, model.history)
    assert refused > 1.5 * len(whole)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(manifest := json.loads(members["manifest.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=99), "upgrade streamcore-ml"),
        (lambda m: m["object"].update({"class": "os.system"}), "no class 'os.system'"),
        (lambda m: m["object"]["params"].update(bits=20), "should be float64 of shape"),
        (lambda m: m["object"]["arrays"].pop("learner/weights/steps"), "another kind of object"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(saved, change, message):
    with pytest.raises(sc.ModelFileError, match=message):
        sc.load(rewritten(saved, change))


def test_only_touched_cells_are_stored(tmp_path):
    model = sc.linear.LogisticRegression(bits=22)
    model.learn_one({"site": "a"}, True)
    model.save(tmp_path / "m.sc")
    assert (tmp_path / "m.sc").stat().st_size < 3000 and sc.load(tmp_path / "m.sc") == model


def test_a_save_that_fails_leaves_the_previous_file_whole(saved, monkeypatch):
    def full_disk(stream, array, **options):
        stream.write(b"half")
        raise OSError("no space")

    before, model = saved.read_bytes(), sc.load(saved)
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(saved)
    assert list(saved.parent.iterdir()) == [saved] and saved.read_bytes() == before


def test_a_snapshot_rolls_a_model_back(saved):
    model = sc.load(saved)
    snapshot = model.snapshot()
    model.learn_one({"site": "c"}, 3.0)
    assert model != sc.load(saved)
    model.restore(snapshot)
    assert model == sc.load(saved)
