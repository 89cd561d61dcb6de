"""Compare every kernel's and reader's instruction counts with the recorded ones."""

import json
import subprocess
import sys
from pathlib import Path

import click

from bench.gate.counting import IN_ALL, Counts, count, toolchain
from bench.gate.verdict import objections

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_name("counts.json")


def git(*arguments: object) -> bytes:
    return subprocess.check_output(["git", *map(str, arguments)], cwd=ROOT)


def recount() -> Counts:
    """The counts of the commit that made the record, built with this machine's toolchain."""
    if git("rev-parse", "--is-shallow-repository").strip() == b"true":
        raise click.ClickException("the gate needs the history: git fetch --unshallow")
    if not (commit := git("log", "-1", "--format=%H", "--", RECORD).decode().strip()):
        raise click.ClickException(f"commit {RECORD} first")
    tree = ROOT / "build/gate" / commit
    click.echo(f"The record may not hold here, so {commit[:9]} is built and counted too.")
    if not tree.exists():
        tree.mkdir(parents=True)
        subprocess.run(["tar", "-xm"], input=git("archive", commit), cwd=tree, check=True)
    build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(build, cwd=tree, check=True)
    if toolchain(tree) != toolchain(ROOT):
        raise click.ClickException("the two builds have different toolchains; run make clean")
    return count(tree)


@click.command(help=__doc__)
@click.option("--record", is_flag=True, help="Accept the present counts, and write them down.")
def main(record: bool) -> None:
    counted = count(ROOT)
    if record:
        content = {"toolchain": toolchain(ROOT), "counts": counted}
        RECORD.write_text(json.dumps(content, indent=0) + "\n")
        return
    stored = json.loads(RECORD.read_text())
    found = list(objections(stored["counts"], counted))
    # If only counts outside the kernels have risen, a new version of a library may be the cause.
    if stored["toolchain"] != toolchain(ROOT) or (found and all(IN_ALL in line for line in found)):
        found = list(objections(recount(), counted))
    if found:
        click.echo("\n".join(found))
        raise click.ClickException("if that is meant, run `make record` and commit the result")
    click.echo(f"All {len(counted)} counts are as recorded.")


main()
