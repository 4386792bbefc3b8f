"""Compare a fit from partitions with the fit from memory."""

import pytest
from pandas.testing import assert_frame_equal


def margins(table):
    """A limit may fall near zero, where relative error means nothing, so take it from the estimate."""
    if "lower" not in table:
        return table
    return table.assign(lower=table["estimate"] - table["lower"], upper=table["upper"] - table["estimate"])


def close(found, expected):
    assert_frame_equal(margins(found), margins(expected), rtol=1e-8, atol=1e-10, check_index_type=False)


def assert_same_fit(found, expected, rows):
    assert (found.n_obs, found.groups, found.notes) == (expected.n_obs, expected.groups, expected.notes)
    assert found.criterion == pytest.approx(expected.criterion, rel=1e-11)
    close(found.fixef(), expected.fixef())
    close(found.varcomp(), expected.varcomp())
    for group, term in expected.random_terms:
        close(found.ranef(group, term).table, expected.ranef(group, term).table)
    close(found.predict(rows, interval="prediction"), expected.predict(rows, interval="prediction"))
