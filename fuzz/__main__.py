"""Fuzz each target, or those named, for some seconds: fuzz/checked -m fuzz [TARGET ...]"""

import os
import re
import subprocess
import sys
from pathlib import Path

import click

TARGETS = ("csv", "vw", "libsvm", "jsonl", "arff", "records", "loader")
ROOT = Path(__file__).parents[1]
# libFuzzer's progress, ASan's map of memory, and stack frames that are not in a kernel.
NOISE = r"#\d|INFO|\s+(0x|NEW_FUNC)|  [A-Z][\w ]+: +[0-9a-f]{2}\b|\s+#\d+ (?!.*_streamcore)"


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, type=click.Choice(TARGETS))
@click.option("--seconds", default=60, help="For each target, after its seeds and its corpus.")
@click.option("--folder", default=ROOT / "build/fuzz", type=Path, help="Keeps corpus and findings.")
@click.option("--rerun", type=Path, help="Run this one finding instead.")
def main(targets: tuple[str, ...], seconds: int, folder: Path, rerun: Path | None) -> None:
    if os.environ.get("STREAMCORE_CHECKED") != "1":
        raise click.UsageError("fuzzing needs the checked build: fuzz/checked -m fuzz ...")
    failed = []
    for target in targets or TARGETS:
        (corpus := folder / target).mkdir(parents=True, exist_ok=True)
        log = folder / f"{target}.log"
        line = [sys.executable, "-m", "fuzz.engine", target, corpus, rerun or corpus]
        line += [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/{target}-"]
        line += ["-timeout=60", "-rss_limit_mb=4096", "-max_len=2048", "-len_control=0"]
        with log.open("wb") as output:
            status = subprocess.run(line, stdout=output, stderr=output).returncode
        lines = log.read_text(errors="replace").splitlines()
        lines = [line for line in lines if not re.match(NOISE, line)]
        click.echo(f"{target}: " + "\n".join(lines[-60 if status or rerun else -1 :]))
        failed += [target] * bool(status)
    if failed:
        raise click.ClickException(f"findings in {', '.join(failed)}; see {folder}")


main()
