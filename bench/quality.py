"""Quality figures, which no load on the machine changes: python -m bench.quality"""

from pathlib import Path

import numpy as np
from pyarrow import csv

import streamcore as sc
from bench.clicklog import click_log
from bench.harness import Workspace

ROOT = Path(__file__).parents[1]
SPACE = Workspace(ROOT / "build/bench", ROOT.parent / "shared", 1, 0)
LOGS = {
    "criteo_10k.tsv.gz": {"label": 0},
    "talkingdata.csv.gz": {"label": "is_attributed", "time": "click_time", "sort": True},
    "frappe.libsvm.gz": {},
    "a9a.libsvm.gz": {},
    "open_bandit.csv.gz": {"label": "click"},
    "bike_hours.csv.gz": {"label": "cnt", "drop": "casual,registered"},
}
HOUR, WINDOW = 3600, 6 * 3600


def public_logs():
    for name, options in LOGS.items():
        metrics = sc.replay(SPACE.shared / "data" / name, **options).metrics
        print(f"| {name} | {metrics.get('log_loss') or metrics['rmse']:.5f} |")


def delay_policies(seed, mean_delay):
    space = Workspace(SPACE.folder, SPACE.shared, 1, seed)
    log = click_log(space, "tsv", 2_000_000, f"--mean-delay {mean_delay} --drift-at 0.5")
    columns = csv.ConvertOptions(include_columns=["time", "label_time"])
    table = csv.read_csv(log, None, csv.ParseOptions(delimiter="\t"), columns)
    shown, landed = (column.to_numpy() for column in table.columns)
    warm = (shown >= shown[0] + WINDOW + HOUR) & (shown <= shown[-1] - WINDOW)
    converted, scores = (landed - shown <= WINDOW)[warm], SPACE.folder / "scores.csv"
    options = {"label": "label", "time": "time", "label_time": "label_time", "window": "6h"}
    figures = []
    for policy in "instant", "wait", "corrected":
        run = sc.replay(log, delay_policy=policy, predictions=scores, bits=22, **options)
        served = np.loadtxt(scores, skiprows=1)[warm]
        loss = -np.log(np.where(converted, served, 1 - served)).mean()
        figures.append((loss, run.metrics["log_loss"]))
    instant, wait, corrected = np.array(figures)
    closed = (wait - corrected) / (wait - instant)
    print(
        f"| {seed} | {mean_delay // 60} min | {instant[0]:.5f} | {wait[0]:.5f} "
        f"| {corrected[0]:.5f} | {closed[0]:.0%} | {served.mean() / converted.mean():.3f} "
        f"| {closed[1]:.0%} | {run.metrics['calibration']:.3f} |"
    )


if __name__ == "__main__":
    SPACE.folder.mkdir(parents=True, exist_ok=True)
    public_logs()
    for seed, mean_delay in (0, 1800), (11, 600), (12, 3600), (13, 7200):
        delay_policies(seed, mean_delay)
