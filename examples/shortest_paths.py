"""Commuting on late traffic reports: python examples/shortest_paths.py [OUT.png]

Each day a driver crosses a grid of one-way streets. Jams swing between the north-west and the
south-east, and each day's travel times are reported about a week later. Following the leader
chases last week's traffic. Noise stops that, and the lazy leader also saves most of the routing.
"""

import sys

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from streamcore import convex

SIDE, DAYS, WEEK = 6, 5000, 7
CORNERS = [(x, y) for x in range(SIDE) for y in range(SIDE)]
# Sorted by their start, so that every street comes after those that lead to it.
STREETS = [((x, y), end) for x, y in CORNERS for end in [(x + 1, y), (x, y + 1)] if end in CORNERS]


def shortest_path(times):
    """The linear oracle: a 1 for each street of the quickest route."""
    quickest = {CORNERS[0]: (0.0, ())}
    for street, ((start, end), time) in enumerate(zip(STREETS, times.tolist(), strict=True)):
        so_far, route = quickest[start]
        if end not in quickest or so_far + time < quickest[end][0]:
            quickest[end] = so_far + time, (*route, street)
    return np.bincount(quickest[CORNERS[-1]][1], minlength=len(STREETS))


def travel_times(rng):
    x, y = np.mean(STREETS, axis=1).T
    on_ring_road = (np.minimum(x, y) == 0) | (np.maximum(x, y) == SIDE - 1)
    swing = np.sin(np.pi * np.arange(DAYS) / WEEK + np.pi / 2)
    jams = 0.4 * np.outer(swing, np.sign(y - x))
    return np.where(on_ring_road, 0.5, 0.6) + jams + rng.uniform(0, 0.02, jams.shape)


def draw_map(axes, name, run, color):
    use = run.points.mean(axis=0)
    axes.add_collection(LineCollection(STREETS, colors="0.88", linewidths=1))
    axes.add_collection(
        LineCollection(STREETS, colors=color, linewidths=12 * use, capstyle="round")
    )
    axes.plot(*zip(CORNERS[0], CORNERS[-1], strict=True), "o", color="0.15", markersize=10)
    switches = np.diff(run.points, axis=0).any(axis=1).sum()
    summary = f"{switches:,} route changes, {run.player.oracle_calls:,} oracle calls"
    axes.set_title(f"{name}\n{summary}", fontsize=10)
    axes.set_aspect("equal")
    axes.set_axis_off()
    print(f"{name}: regret {run.regret:.0f}, {summary}")


def main(path="shortest_paths.png"):
    rng = np.random.default_rng(0)
    times, delays = travel_times(rng), rng.integers(WEEK - 4, WEEK + 1, DAYS)
    routes = convex.Oracle(len(STREETS), shortest_path, l1_diameter=4 * (SIDE - 1))
    # The default ε is for the worst case; this much noise is enough to drown a week of jams.
    players = {
        "Follow the leader": (convex.FollowTheLeader(routes), "#d55e00"),
        "Perturbed leader": (convex.PerturbedLeader(routes, epsilon=0.005), "#0072b2"),
        "Lazy leader": (convex.LazyLeader(routes, epsilon=0.005), "#009e73"),
    }
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    panels = figure.subplot_mosaic([["regret"] * 3, list(players)])
    for name, (player, color) in players.items():
        run = convex.simulate(player, times, delays, keep_points=True)
        panels["regret"].plot(run.curve, color=color, label=name)
        draw_map(panels[name], name, run, color)
    panels["regret"].set(xlabel="day", ylabel="time lost to the best fixed route", xlim=(0, DAYS))
    panels["regret"].legend(frameon=False)
    panels["regret"].grid(alpha=0.25)
    figure.suptitle("Online shortest paths with late traffic reports")
    figure.supxlabel("A street's width is the share of days on which it was taken.", fontsize=9)
    figure.savefig(path, dpi=120)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
