"""The three delay policies on one log. Usage: python delay_policies.py [PICTURE.png]"""

import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa

import streamcore as sc

HOURS, WINDOW_HOURS = 48, 6
NAMES = {"wait": "wait", "corrected": "corrected (the default)", "instant": "instant (leaks)"}

log = sc.streams.click_log(1_000_000, hours=HOURS)
converted = log["sold_at"] - log["ts"] <= WINDOW_HOURS * 3600
hour = np.minimum((log["ts"] - log["ts"][0]) // 3600, HOURS - 1)
options = {"label": "sold", "time": "ts", "label_time": "sold_at", "window": f"{WINDOW_HOURS}h"}

losses, ratios = {}, {}
with tempfile.TemporaryDirectory() as folder:
    for policy in NAMES:
        scores = Path(folder, "scores.csv")
        run = sc.replay(pa.table(log), delay_policy=policy, predictions=scores, **options)
        print(f"{policy:<10} log loss {run.metrics['log_loss']:.4f}")
        served = np.loadtxt(scores, skiprows=1)
        loss = -np.log(np.where(converted, served, 1 - served))
        losses[policy] = np.bincount(hour, loss) / np.bincount(hour)
        ratios[policy] = np.bincount(hour, served) / np.bincount(hour, converted)

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 6), layout="constrained")
for policy, name in NAMES.items():
    top.plot(100 * (losses[policy] / losses["instant"] - 1), label=name)
    bottom.plot(ratios[policy])
top.set(ylabel="Log loss above instant (%)", ylim=(-1, 12))
top.set_title(f"A {WINDOW_HOURS}-hour window; the ads' effects change at hour {HOURS // 2}")
top.legend()
bottom.set(xlabel="Hour", ylabel="Predicted over observed", ylim=(0.7, 1.3))
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "delay_policies.png", dpi=120)
