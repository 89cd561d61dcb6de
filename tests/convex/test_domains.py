import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import convex as reference
from streamcore import convex

vectors = st.lists(st.floats(-100, 100), min_size=1, max_size=12).map(np.array)
kinds = st.sampled_from([convex.Ball, convex.Box, convex.Simplex, convex.L1Ball])


@given(kinds, vectors)
def test_projection_equals_the_reference_and_no_point_is_nearer(kind, x):
    domain = kind(len(x))
    nearest = domain.project(x)
    np.testing.assert_allclose(nearest, reference.project(domain, x), atol=1e-12)
    assert (x - nearest) @ (domain.minimize(nearest - x) - nearest) <= 1e-9


@given(kinds, vectors)
def test_the_cheapest_point_is_inside_and_no_step_improves_it(kind, cost):
    domain = kind(len(cost))
    point = domain.minimize(cost)
    np.testing.assert_allclose(domain.project(point), point, atol=1e-12)
    assert cost @ point <= cost @ domain.project(point - cost) + 1e-9


def test_far_points_project_exactly():
    assert convex.Simplex(3).project([1e40, 1e40, 0]).tolist() == [0.5, 0.5, 0]
    assert convex.L1Ball(2).project([-1e40, 3]).tolist() == [-1, 0]


def test_diameters_are_the_distance_between_opposite_extremes(domain):
    costs = np.random.default_rng(0).normal(size=(500, 4))
    spans = np.array([domain.minimize(cost) - domain.minimize(-cost) for cost in costs])
    assert np.linalg.norm(spans, axis=1).max() == pytest.approx(domain.diameter)
    assert 0.98 < np.abs(spans).sum(axis=1).max() / domain.l1_diameter <= 1 + 1e-12


def test_a_box_keeps_its_own_copy_of_its_sides():
    high = np.ones(2)
    box = convex.Box(2, 0, high)
    high[:] = 9
    assert box.clone().project([5, 5]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: convex.Ball(0), "dimension"),
        (lambda: convex.Ball(10**12), "dimension"),
        (lambda: convex.L1Ball(2, -1), "radius"),
        (lambda: convex.Box(2, [0, 2], 1), "coordinate 1"),
        (lambda: convex.Box(2, high=np.inf), "high must be finite"),
        (lambda: convex.Simplex(2).project([1, np.nan]), "finite"),
        (lambda: convex.Simplex(2).minimize([1, 2, 3]), r"shape \(2,\)"),
        (lambda: convex.Oracle(2, lambda cost: [1]).minimize([1, 2]), "oracle's answer"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
