"""Every value that a document may hold comes back exactly."""

import datetime as dt
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from shrinkage.storage import archive

DAYS = pd.date_range("2024-10-26 01:30", periods=3, freq="D", name="day")
SCALARS = [
    *(None, True, 0, 2**80, -0.0, 0.1, 5e-324, float("nan"), float("inf"), -float("inf")),
    *("", "NaN", "Zoë \ud800", b"\xff", (1, ("a", None)), Decimal("1.10"), UUID(int=7), pd.NA, pd.NaT),
    *(dt.date(2024, 2, 29), dt.time(9, 30), dt.datetime(2024, 1, 1, 9), pd.Timedelta(1, "ns")),
    *(pd.Timestamp("2024-10-27 01:30Z").tz_convert("Europe/London"), pd.Timestamp("2024-01-01 09:00+05:30")),
    *(pd.Period("2024Q1"), pd.Interval(0, 1.5, "left")),
]
INDEXES = [
    pd.RangeIndex(2, 11, 3, name=("a", 1)),
    pd.Index([], dtype=object),
    pd.Index(["007", None, "nan"], name="code"),
    pd.Index(["a", "b"], dtype=object),
    pd.Index(["a", None], dtype="string"),
    pd.Index([1, "1", 1.5, None, (1, 2)], name=7),
    pd.Index([(1, 2), (3, 4)], tupleize_cols=False),
    pd.Index(list(DAYS), dtype=object),
    pd.Index([2**64 - 1, 0], dtype="uint64"),
    pd.Index([0.1, np.nan], dtype="float32"),
    pd.Index([2**62 + 1, None], dtype="Int64"),
    pd.Index([True, None], dtype="boolean"),
    pd.Index([2**62 + 1, None], dtype="int64[pyarrow]"),
    pd.Index([dt.date(2024, 1, 1), None], dtype="date32[pyarrow]"),
    DAYS,
    DAYS.as_unit("s").insert(1, pd.NaT),
    DAYS.tz_localize("UTC"),
    DAYS.tz_localize("America/New_York"),
    DAYS.to_period("M"),
    DAYS - DAYS[0],
    pd.CategoricalIndex(["b", None, "a"], ["c", "b", "a"], ordered=True),
    pd.CategoricalIndex(pd.cut([1, 5, 9], 2)),
    pd.MultiIndex.from_arrays([["a", None, "a"], DAYS.tz_localize("Asia/Tokyo")], names=["unit", None]),
]


@pytest.fixture
def again(tmp_path):
    def written_and_read(document):
        archive.write(tmp_path / "saved", document)
        return archive.read(tmp_path / "saved")

    return written_and_read


def test_single_values_and_their_containers(again):
    document = {"values": SCALARS, "keys": {1: "a", "$array": ["b"], (1, 2): {}}, "tag": {"$float": ["1"]}}
    assert repr(again(document)) == repr(document)


def test_arrays(again):
    grid = np.random.default_rng(0).normal(size=(3, 4))
    arrays = [grid, grid.T, grid[:, ::2], grid[:0], grid > 0, grid.astype("f4"), np.array(3, "i1")]
    for back, array in zip(again(arrays), arrays, strict=True):
        np.testing.assert_array_equal(back, array, strict=True)
        assert back.flags.writeable


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_labels_as_an_index_and_as_a_column(again, index):
    series = pd.Series(first := index.get_level_values(0), index, first.dtype, name=("a", 1))
    frame = pd.concat([series, series], axis=1)
    back = again([index, series, frame, frame.iloc[:, :0]])
    pd.testing.assert_index_equal(back[0], index, exact=True)
    pd.testing.assert_series_equal(back[1], series, check_exact=True)
    pd.testing.assert_frame_equal(back[2], frame, check_exact=True)
    pd.testing.assert_frame_equal(back[3], frame.iloc[:, :0])
