import numpy as np
import pytest

import streamcore as sc
from streamcore.stats import RobbinsMonro


def test_at_rate_one_over_t_the_point_is_the_running_mean():
    finder, values = RobbinsMonro(99, sc.optim.InverseTime()), np.sin(np.arange(100))
    points = [finder.update(finder.point - value) or finder.point for value in values]
    steps = np.arange(1, 101)
    assert points == pytest.approx(np.cumsum(values) / steps)
    assert finder.root == pytest.approx(np.average(points, weights=steps))


@pytest.mark.parametrize("sign", [1, -1])
def test_finds_a_noisy_cube_root_within_bounds(sign):
    noise = np.random.default_rng(0).normal
    finder = RobbinsMonro(target=sign * 8, increasing=sign > 0, low=-4, high=4)
    assert finder.solve(lambda x: sign * x**3 + noise(), 10_000) == pytest.approx(2, abs=0.01)


def test_missing_and_infinite_observations_change_nothing():
    finder = RobbinsMonro(low=-1, high=1)
    finder.update(None)
    with pytest.raises(ValueError, match="step 1: the observation inf"):
        finder.update(np.inf)
    assert finder == finder.clone()


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="no finite point"):
        RobbinsMonro(1, learning_rate=10).solve(lambda x: -x, 1000)


def test_resuming_equals_the_unbroken_run(tmp_path):
    finder = RobbinsMonro(3)
    finder.solve(np.tanh, 10)
    finder.save(tmp_path / "finder.sc")
    assert sc.load(tmp_path / "finder.sc").solve(np.tanh, 10) == finder.clone().solve(np.tanh, 20)
