"""Designs found by search, against published efficiencies and the dense formula."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import shrinkage as sh
from shrinkage.designs import alpha, augmented, field_map, partially_replicated, row_column
from shrinkage.designs.interchange import search, starts

examples = settings(derandomize=True, deadline=None, max_examples=20)


@pytest.fixture(scope="class")
def brief_search():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "MOST_STEPS", 2e6)
        patch.setattr(search, "BATCH", 200)
        yield


def indicators(book, *names):
    codes = book.groupby(list(names), sort=False).ngroup().to_numpy()
    return np.eye(codes.max() + 1)[codes]


def dense_efficiency(book, columns=False):
    """The harmonic mean of the eigenvalues of R^-1/2 X'(I - P)X R^-1/2 (John and Williams, 1995)."""
    x, z = indicators(book, "treatment"), indicators(book, "block")
    if columns:
        z = np.hstack([z, indicators(book, "replicate", "column")])
    x = x / np.sqrt(x.sum(axis=0))
    return stats.hmean(np.linalg.eigvalsh(x.T @ (x - z @ np.linalg.pinv(z, 1e-10) @ x))[1:])


def assert_field_book(book, columns=False):
    assert list(book) == ["replicate", "block", "plot", "treatment", "row", "column"]
    assert book["plot"].tolist() == list(range(1, len(book) + 1))
    assert not book.duplicated(["row", "column"]).any()
    assert not book.duplicated(["block", "treatment"]).any()
    assert (book.groupby("block")["replicate"].nunique() == 1).all()
    assert np.ptp(book["block"].value_counts()) <= 1
    assert book.attrs["efficiency"] == pytest.approx(dense_efficiency(book, columns), rel=1e-8)


def assert_resolvable(book, treatments, replicates):
    counts = pd.crosstab(book["treatment"], book["replicate"])
    assert counts.shape == (treatments, replicates)
    assert (counts == 1).all(axis=None)


@pytest.mark.parametrize(
    ("size", "least"),
    [
        ((24, 4, 3), 0.729),  # the alpha design of John and Williams (1995) has 0.7265
        ((120, 10, 2), 0.839),
        ((49, 7, 3), 16 / 19),  # a square lattice has (k + 1)(r - 1) / ((k + 1)(r - 1) + r)
        ((64, 8, 5), 36 / 41),
        ((36, 6, 4), 0.839),  # there is no lattice; Bailey, Cameron, Soicher and Williams (2020) give 0.8393
    ],
)
def test_alpha_reaches_known_efficiencies(size, least):
    book = alpha(*size, rng=1)
    assert_field_book(book)
    assert book.attrs["efficiency"] >= least - 1e-9


@pytest.mark.parametrize(
    ("size", "bound"),
    [
        ((24, 6, 3, "ignored"), 46 / 61),  # Patterson and Williams: (t - 1)(r - 1) / (that + r(s - 1))
        ((15, 5, 7, "ignored"), 15 / 21),  # Kirkman's BIBD
        ((25, 5, 3, "fixed"), 4 / 6),  # the balanced lattice square
    ],
)
def test_the_bound_at_which_no_search_is_needed(size, bound):
    assert starts.replicated(*size).bound == pytest.approx(bound)


def test_row_column_reaches_the_balanced_lattice_square():
    assert dense_efficiency(row_column(25, 5, 3, rng=1), columns=True) == pytest.approx((5 - 1) / (5 + 1))


@pytest.mark.parametrize(
    "start",
    [
        starts.connected(starts.replicated(23, 5, 3, "ignored")),
        starts.connected(starts.replicated(22, 4, 3, "fixed")),
        starts.partly_replicated(2, 7, 20, 5),
    ],
)
def test_the_updates_agree_with_starting_afresh(start):
    walk = search.Walk(start)
    walk.wander(0.5, 3e5)
    now, best = replace(start, treatment=walk.treatment), replace(start, treatment=walk.best)
    g, weights = now.matrices()
    assert walk.made > 20
    np.testing.assert_allclose(walk.g, g, atol=1e-8)
    np.testing.assert_allclose(walk.h, g @ weights @ g, atol=1e-8)
    excess = start.treatment.max() * (1 / now.efficiency - 1 / best.efficiency)
    assert walk.excess == pytest.approx(excess, abs=1e-8)


def test_checks_are_spread_over_the_columns():
    book = augmented(40, ["A", "B"], 5, rng=1)
    assert sorted(book.loc[book["treatment"].isin(["A", "B"]), "column"]) == list(range(1, 11))


@pytest.mark.usefixtures("brief_search")
class TestAnySize:
    @examples
    @given(st.integers(3, 40), st.integers(2, 12), st.integers(3, 5), st.integers(1, 4))
    def test_alpha(self, treatments, size, replicates, per_row):
        size = min(size, treatments - 1)
        book = alpha(treatments, size, replicates, rng=0, blocks_per_row=per_row)
        assert_field_book(book)
        assert_resolvable(book, treatments, replicates)
        assert book["block"].value_counts().max() == book.attrs["block_size"] <= size
        assert bool(book.attrs["notes"]) == (book.attrs["block_size"] < size)
        rows = book.groupby("row")[["replicate", "block"]].nunique()
        assert rows.max().tolist() == [1, min(per_row, book.attrs["blocks"] // replicates)]

    @examples
    @given(st.integers(4, 7), st.integers(4, 7), st.integers(0, 2), st.integers(2, 4))
    def test_row_column(self, rows, columns, empty, replicates):
        book = row_column(rows * columns - empty, rows, replicates, rng=0)
        assert_field_book(book, columns=True)
        assert_resolvable(book, rows * columns - empty, replicates)
        assert field_map(book).shape == (rows * book.attrs["replicates"], columns)

    @examples
    @given(st.integers(8, 40), st.integers(0, 40), st.integers(2, 8), st.integers(0, 3))
    def test_partly_replicated(self, treatments, repeated, blocks, checks):
        repeated = min(max(repeated, [blocks, 1, 0, 0][checks]), treatments)
        book = partially_replicated(treatments, repeated, blocks, rng=0, checks=checks)
        assert_field_book(book)
        plots = dict.fromkeys(range(1, treatments + 1), 1) | dict.fromkeys(book.attrs["repeated"], 2)
        plots |= {f"check {number + 1}": blocks for number in range(checks)}
        assert book["treatment"].value_counts().to_dict() == plots
        assert len(book.attrs["repeated"]) == repeated
        again = book["treatment"].duplicated(keep=False)
        assert np.ptp(again.groupby(book["row"]).sum()) <= 1
        assert np.ptp(again.groupby(book["column"]).sum().iloc[: len(book) // blocks]) <= 1

    def test_the_sparsest_design_stays_connected(self):
        assert_field_book(alpha(64, 2, 2, rng=0))

    def test_named_checks_and_repeats(self):
        book = partially_replicated(list("abcdefgh"), ["b", " c"], 3, rng=0, checks=["a", "z"])
        counts = book["treatment"].value_counts()
        assert counts[counts > 1].to_dict() == {"a": 3, "z": 3, "b": 2, "c": 2}
        assert (book.attrs["checks"], book.attrs["repeated"]) == (["a", "z"], ["b", "c"])

    @pytest.mark.parametrize(
        ("plan", "size"),
        [
            (alpha, (7, 3, 2)),
            (row_column, (11, 3, 3)),
            (augmented, (7, 2, 3)),
            (partially_replicated, (7, 3, 3)),
        ],
    )
    def test_a_seed_repeats_its_plan_and_others_favour_no_treatment(self, plan, size, monkeypatch):
        assert plan(*size, rng=3).equals(plan(*size, rng=3))
        monkeypatch.setattr(search, "improved", lambda start: start)
        books = pd.concat([plan(*size, rng=seed) for seed in range(150)], keys=range(150)).droplevel(1)
        entries = books[books["treatment"].isin(range(1, 12))].astype(int)
        for place in ("block", "column"):
            assert (
                stats.chi2_contingency(
                    pd.crosstab(entries["treatment"].to_numpy(), entries[place].to_numpy())
                ).pvalue
                > 0.001
            )
        # Were only the names shuffled, the first plot's treatment would recur in the same few places.
        again = books[books["treatment"] == books.groupby(level=0)["treatment"].transform("first")]
        later = books[books["replicate" if books["replicate"].max() > 1 else "block"] > 1]
        assert again["plot"].nunique() > later["plot"].nunique() / 2

    @pytest.mark.parametrize(
        ("plan", "size"),
        [
            (alpha, (61, 6, 2)),
            (row_column, (60, 6, 2)),
            (augmented, (60, 4, 8)),
            (partially_replicated, (60, 30, 8)),
        ],
    )
    def test_a_field_book_goes_straight_into_trial(self, plan, size):
        book, rng = plan(*size, rng=1), np.random.default_rng(1)
        entry, names = pd.factorize(book["treatment"])
        truth, blocks = rng.normal(size=len(names)), rng.normal(0, 2, book["block"].max() + 1)
        book["yield"] = truth[entry] + blocks[book["block"]] + rng.normal(0, 0.3, len(book))
        raw = book.groupby(entry)["yield"].mean()
        for replicate in (None, "replicate"):
            trial = sh.trial(book, replicate=replicate)
            assert trial.design.blocks == book.attrs["blocks"]
            found = trial.estimate.rename(str)[names.astype(str)].to_numpy()
            assert np.std(found - truth) < min(0.45, np.std(raw - truth) / 2)


@pytest.mark.parametrize(
    ("plan", "size", "message"),
    [
        (alpha, (10**12, 10, 2), "5,000 treatments"),
        (alpha, (5000, 4, 2), "2,500 blocks would pass the limit of 2,000"),
        (alpha, (20, 4, 21), "limit is 20 replicates"),
        (alpha, (20, 4, 1), "replicates must be a whole number from 2"),
        (alpha, (20, 20, 2), "Use rcbd"),
        (alpha, (5, 2, 2), "no degrees of freedom"),
        (row_column, (9, 3, 2), "no degrees of freedom"),
        (row_column, (9, 9, 2), "one column"),
        (row_column, (5000, 2, 2), "rows and columns would pass"),
        (augmented, (20, ["A"], 4), "two or more checks"),
        (augmented, (20, "AB", 4), "checks as a count or as one list"),
        (augmented, (20, ["A", "A"], 4), "checks repeat 'A'"),
        (augmented, (20, 10**12, 4), "5,000 checks"),
        (augmented, (20, [1, 2], 4), "Name the checks otherwise"),
        (augmented, (20, 2, 10**9), "nothing but checks"),
        (augmented, (2000, 200, 1000), "limit of 100,000"),
        (partially_replicated, (20, 3, 4), "Repeat at least 4"),
        (partially_replicated, (20, 21, 4), "only 20 treatments"),
        (partially_replicated, (20, 0.2, 4), "whole number"),
        (partially_replicated, (["Ada", "Bea"], ["Adaa"], 2), "Did you mean 'Ada'"),
        (sh.designs.bibd, (15, 5, 2), r"use alpha\(15, 5, 3\)"),
        (sh.designs.bibd, (600, 10), "resolvable design, alpha"),
    ],
)
def test_refusals_come_before_any_search(plan, size, message, monkeypatch):
    monkeypatch.delattr(search, "improved")
    with pytest.raises(sh.ShrinkageError, match=message):
        plan(*size)


def test_a_map_puts_each_plot_in_its_place():
    book = pd.DataFrame({"row": [2, 1, 1], "column": [1, 2, 1], "treatment": [7, 8, 9]})
    drawn = field_map(book)
    assert drawn.loc[1].tolist() == [9, 8]
    assert drawn.loc[2].isna().tolist() == [False, True]
    with pytest.raises(sh.ShrinkageError, match="Two plots are in row 2, column 1"):
        field_map(pd.concat([book, book]))
    with pytest.raises(sh.ShrinkageError, match="no column 'row'"):
        field_map(sh.designs.rcbd(3, 2))
