"""Print every model's speed through every interface: python -m bench.matrix [MODEL ...]

A cell is the fastest peer's time over ours, on the small table and on the large. With no peer, it
is our microseconds per row.
"""

import warnings
from pathlib import Path

import click

from bench.matrix.cells import INTERFACES, Row
from bench.matrix.inputs import Table
from streamcore import registry

SIZES = (1000, 10), (400_000, 30)
GOAL = 2


def shown(times: dict[str, float]) -> str:
    ours = times.pop("streamcore", None)
    if ours is None or not times:
        return "–" if ours is None else f"{float(f'{ours * 1e6:.2g}'):g} µs"
    peer = min(times, key=times.__getitem__)
    ratio = times[peer] / ours
    text = f"{ratio:,.0f}" if ratio >= 10 else f"{int(ratio * 10) / 10:.1f}"
    return (f"**{text}**" if ratio < GOAL else text) + peer[0].lower()


@click.command(help=__doc__)
@click.argument("models", nargs=-1)
@click.option("--seed", default=0, help="Seed of the tables.")
@click.option("--folder", default="build/bench", type=Path, help="For the tables as files.")
@click.option("--only", type=click.Choice(INTERFACES), help="One interface.")
def main(models: tuple[str, ...], seed: int, folder: Path, only: str | None) -> None:
    interfaces = [only] if only else INTERFACES
    warnings.simplefilter("ignore")
    folder.mkdir(parents=True, exist_ok=True)
    tables = [Table(rows, columns, seed, folder) for rows, columns in SIZES]
    click.echo(f"| Model | {' | '.join(map(str.capitalize, interfaces))} |")
    click.echo("|---" * (1 + len(interfaces)) + "|")
    for name in models or [name for name, _ in registry.entries("MODELS")]:
        rows = [Row(name, table) for table in tables]
        cells = [", ".join(shown(row.times(each)) for row in rows) for each in interfaces]
        click.echo(f"| `{name}` | {' | '.join(cells)} |")


main()
