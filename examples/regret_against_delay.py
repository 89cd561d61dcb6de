"""Regret against the total delay D: python examples/regret_against_delay.py [OUT.png]"""

import sys

import numpy as np
from matplotlib.figure import Figure

from streamcore import convex

ROUNDS, REPEATS = 16_384, 40
LAGS = [0, 3, 15, 63, 255]
EXPERTS = convex.Simplex(2)
STYLES = {"rate tuned to D": "#0072b2", "doubling trick": "#d55e00", "pool": "#009e73"}


def hardest(lag, rng):
    """One coin toss picks the loser for as long as feedback takes, so feedback is always stale."""
    losers = rng.integers(2, size=ROUNDS // (lag + 1)).repeat(lag + 1)
    return np.eye(2)[losers], np.full(ROUNDS, lag)


def biased(lag, rng):
    """One expert loses 60% of the rounds, and feedback comes at random, out of order."""
    losers = (rng.random(ROUNDS) < 0.6).astype(int)
    return np.eye(2)[losers], rng.integers(0, 2 * lag + 1, ROUNDS)


def descent(total, seed):
    return convex.OGD(EXPERTS, total and EXPERTS.diameter / np.sqrt(ROUNDS + total))


def perturbed(total, seed):
    return convex.PerturbedLeader(EXPERTS, total and 1 / np.sqrt(total), seed)


def measure(make_player, make_game, lag):
    """The means of D, the tuned player's bound, and each style's regret."""
    rows = []
    for seed in range(REPEATS):
        costs, delays = make_game(lag, np.random.default_rng([lag, seed]))
        total = np.minimum(delays + 1, ROUNDS - np.arange(ROUNDS)).sum()
        untuned = make_player(None, seed)
        players = make_player(total, seed), untuned, convex.Pool(untuned)
        runs = [convex.simulate(player, costs, delays) for player in players]
        rows.append([total, runs[0].bound, *(run.regret for run in runs)])
    return np.mean(rows, axis=0)


def main(path="regret_against_delay.png"):
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    games = {"hardest costs, fixed delays": hardest, "biased costs, random delays": biased}
    players = {"OGD": descent, "Perturbed leader": perturbed}
    for row, (game, make_game) in zip(grid, games.items(), strict=True):
        for axes, (name, make_player) in zip(row, players.items(), strict=True):
            totals, bound, *regrets = np.transpose(
                [measure(make_player, make_game, lag) for lag in LAGS]
            )
            axes.loglog(totals, bound, "--", color="0.3", label="bound for the tuned rate")
            for (style, color), regret in zip(STYLES.items(), regrets, strict=True):
                slope = np.polyfit(np.log(totals), np.log(regret), 1)[0]
                axes.loglog(totals, regret, "o-", color=color, label=f"{style}: slope {slope:.2f}")
                worst = np.max(regret / np.sqrt(totals))
                print(f"{name}, {game}, {style}: slope {slope:.2f}, at most {worst:.2f} √D")
            axes.set(title=f"{name}: {game}", xlabel="total delay D", ylabel="mean regret")
            axes.set_ylim(2, 30_000)
            axes.label_outer()
            axes.grid(alpha=0.25)
            axes.legend(frameon=False, fontsize=9, loc="upper left")
    figure.suptitle(f"Regret stays under a multiple of √D ({ROUNDS:,} rounds, {REPEATS} runs)")
    figure.savefig(path, dpi=120)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
