"""`predict` on a cluster: the rounds of a replay, with a model that never changes."""

from contextlib import closing

from streamcore.evaluation.options import Options
from streamcore.evaluation.outputs import Outputs
from streamcore.models.base import Model
from streamcore.scaling.cluster import connected, live_workers
from streamcore.scaling.layout import Cursor, check_files, next_blocks
from streamcore.scaling.rounds import Rounds
from streamcore.sources.files import Inputs

BLOCK_ROWS = 1_000_000


def predict_on_cluster(model: Model, inputs: Inputs, options: Options, outputs: Outputs) -> None:
    check_files(inputs)
    cursors, rows = [Cursor.at_start(file, source) for file, source in enumerate(inputs)], 0
    with (
        connected(options) as client,
        closing(Rounds(client, model, options, inputs.options, None, cursors, outputs)) as rounds,
    ):
        while blocks := next_blocks(cursors, len(live_workers(client)), BLOCK_ROWS):
            rounds.advance(counted := rounds.run(blocks, {}))
            if (error := counted[0][1].error) is not None:
                raise error
            rows += sum(report.rows for _, outcome in counted for report in outcome.reports)
            if options.on_progress is not None:
                options.on_progress(rows, rounds.share_done())
