"""The `streamcore` command."""

import gc
import os


def main() -> None:
    # BLAS threads would spin on the cores that the readers need, and slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nothing that the imports create is garbage, and searching it costs a tenth of a small run.
    gc.disable()
    from streamcore.cli import commands, insight  # noqa: F401 (It adds its commands.)

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    commands.streamcore()
