"""Time each case beside its peer and print the ratios: python -m bench [PATTERN ...]"""

import pkgutil
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import click

from bench import cases
from bench.harness import CASES, Workspace

ROOT = Path(__file__).parents[1]


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--scale", default=1.0, help="Multiplies every case's number of rows.")
@click.option("--seed", default=0, help="Seed of the generated inputs.")
@click.option("--folder", default=ROOT / "build/bench", type=Path, help="Keeps generated inputs.")
@click.option("--shared", default=ROOT.parent / "shared", type=Path, help="Has data/ and tools/.")
def main(patterns: tuple[str, ...], scale: float, seed: int, folder: Path, shared: Path) -> None:
    for module in pkgutil.iter_modules(cases.__path__):
        import_module(f"bench.cases.{module.name}")
    chosen = [name for name in CASES if any(fnmatch(name, f"{p}*") for p in patterns or [""])]
    if not chosen:
        raise click.UsageError(f"no such case; there are: {', '.join(CASES)}")
    folder.mkdir(parents=True, exist_ok=True)
    click.echo("| Work | streamcore | Peer | Peer's | Ratio | Target | Note |\n" + "|---" * 7 + "|")
    for name in chosen:
        for result in CASES[name](Workspace(folder, shared, scale, seed)):
            missed = "" if result.ratio >= result.target else " (missed)"
            click.echo(
                f"| {result.work} | {result.ours:.4g} {result.unit} | {result.peer} "
                f"| {result.theirs:.4g} {result.unit} | {result.ratio:.3g}x "
                f"| {result.target:.3g}x{missed} | {result.note} |"
            )


main()
