import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamcore as sc


@given(st.sampled_from([1, 3, 10]), st.lists(st.integers(0, 1500), max_size=4), st.booleans())
def test_blocks_do_not_depend_on_where_the_stream_is_cut(d, cuts, gaps):
    table = 1e9 + np.random.default_rng(d).normal(size=(1500, d))
    table[[700, 701] if gaps else [], 0] = np.nan
    whole, pieces, rows = (sc.stats.Covariance(d) for _ in range(3))
    whole.update_many(table)
    for piece in np.split(table, sorted(cuts)):
        pieces.update_many(piece)
        pieces = pieces.copy()
    for row in table.tolist():
        rows.update(row)
    assert whole == pieces == rows
    complete = table[~np.isnan(table[:, 0])] - 1e9
    np.testing.assert_allclose(whole.covariance, np.atleast_2d(np.cov(complete.T)), atol=1e-7)


def test_a_bad_value_undoes_the_blocks_before_it():
    moments = sc.stats.Moments()
    moments.update_many([1, 2, 3])
    before = moments.copy()
    with pytest.raises(ValueError, match="row 2000"):
        moments.update_many([*range(2000), np.inf, *range(500)])
    assert moments == before


def test_a_constant_has_no_variance():
    moments = sc.stats.Moments()
    moments.update_many(np.full(1000, 0.1))
    assert (moments.mean, moments.variance) == (0.1, 0)
