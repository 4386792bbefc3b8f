import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from shrinkage.display.digits import with_commas, written
from shrinkage.display.formatting import format_table, interval_text
from shrinkage.display.summary import Summary, to_html, to_text


def text(table, **options):
    return to_text(Summary("", tables={"": table}), **{"width": 80, **options})


def test_a_whole_summary():
    table = pd.DataFrame(
        {"estimate": [251.405, 10.467], "se": [6.825, 1.546], "n": [1800, 18]},
        index=pd.Index(["(Intercept)", "Days"], name="term"),
    )
    assert to_text(Summary("Title", ["A fact"], {"Fixed": table}, ["A note."]), width=80) == (
        "Title\nA fact\n\nFixed\n"
        "term         estimate    se      n\n"
        "-----------  --------  ----  -----\n"
        "(Intercept)    251.41  6.83  1,800\n"
        "Days            10.47  1.55     18\n"
        "\nA note."
    )


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("estimate", [0.26431, np.nan, -0.0, np.inf], ["0.2643", "", "0.0000", "inf"]),
        ("estimate", [251.4, 2.1e-7], ["251.4000", "2.10e-07"]),
        ("p_value", [0.04321, 1e-12, np.nan], ["0.0432", "<0.0001", ""]),
        ("p_best", [0.5, 1e-9], ["0.500", "0.000"]),
        ("season", [2016, 2017], ["2016", "2017"]),
        ("born", [1987, 2001], ["1987", "2001"]),
        ("player_id", [1234567], ["1234567"]),
        ("n", pd.array([2016, None], dtype="Int64"), ["2,016", ""]),
        ("date", pd.to_datetime(["2016-08-13", None]), ["2016-08-13", ""]),
    ],
)
def test_digits(name, values, expected):
    assert format_table(pd.DataFrame({name: values})).values[0].cells == expected


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=8))
def test_a_number_reads_back_and_is_zero_only_if_it_is(values):
    cells = format_table(pd.DataFrame({"x": values})).values[0].cells
    for cell, value in zip(cells, values, strict=True):
        shown = float(cell.replace(",", ""))
        assert (shown == 0) == (value == 0)
        assert abs(shown - value) <= 5.1e-3 * max(map(abs, values))


def test_labels_are_never_reformatted():
    index = pd.MultiIndex.from_tuples([(20160, "a")], names=["site", None])
    assert text(pd.DataFrame({"x": [1]}, index=index)).splitlines()[2].split() == ["20160", "a", "1"]


def test_a_long_table_shows_its_ends():
    table = pd.DataFrame({"x": np.arange(100_000)})
    lines = text(table, rest="Use --output.").splitlines()
    assert [lines[i].strip() for i in (2, 12, 22)] == ["0", "...", "99,999"]
    assert lines[23:] == ["Showing 20 of 100,000 rows. Use --output."]
    assert to_html(Summary("", tables={"": table})).count("<tr>") == 22
    assert len(text(table[:100], max_rows=None).splitlines()) == 102


def test_labels_stay_text():
    table = pd.DataFrame({"<i>": [1, 2, 3]}, index=["[red]a[/red]", "\x1b[2Jb\nc", "<script>"])
    summary = Summary("<b>\x1b", ["<b>"], {"<b>": table}, ["<b>"])
    assert "[red]a[/red]" in repr(summary)
    assert r"\x1b[2Jb\nc" in repr(summary)
    assert "\x1b" not in repr(summary)
    assert not any(tag in summary._repr_html_() for tag in ("<script>", "<b>", "<i>"))


def test_wide_characters_align():
    assert text(pd.DataFrame({"x": [1, 2]}, index=["東京", "Oslo"])).splitlines()[2:] == [
        "東京  1",
        "Oslo  2",
    ]


def test_a_wide_table_continues_below_with_every_number():
    table = pd.DataFrame({f"column_{i}": [1234567.0 + i] for i in range(20)}, index=["label " * 30])
    lines = text(table).splitlines()
    assert max(map(len, lines)) <= 80
    assert all(f"{1234567 + i:,}" in "".join(lines) for i in range(20))


def cells(**columns):
    return {own.heading: own.cells for own in format_table(pd.DataFrame(columns)).values}


def test_an_estimate_has_the_digits_that_its_error_warrants():
    assert cells(estimate=[12.34567, -0.024031], se=[0.15, 0.00312]) == {
        "estimate": ["12.3457", "-0.0240"],
        "se": ["0.1500", "0.0031"],
    }
    assert cells(estimate=[52345.678, -0.024031], se=[1234.5, 0.00312]) == {
        "estimate": ["52,346      ", "-0.02403"],
        "se": ["1,234      ", "0.00312"],
    }
    assert cells(estimate=[2.1e-7, 1.0], se=[0.5, 0.5])["estimate"] == ["0.00", "1.00"]
    assert cells(estimate=[1.234567e-9], se=[5e-13]) == {"estimate": ["1.23457e-09"], "se": ["5.00e-13"]}
    assert cells(ratio=[0.987654], ratio_se=[0.00042])["ratio"] == ["0.98765"]
    assert interval_text(100_000.1234, 100_000.11, 100_000.13) == (
        "100,000.1234",
        "100,000.1100",
        "100,000.1300",
    )


def test_a_ratios_lower_limit_never_reads_as_zero():
    assert float(cells(estimate=[50.0], se=[90.0], lower=[0.004], upper=[6000.0])["lower"][0]) == 0.004


def test_criteria_keep_two_decimals():
    assert cells(criterion=[1945.4321, 1963.0], aic=[1e6 / 3, 5.0]) == {
        "criterion": ["1,945.43", "1,963.00"],
        "aic": ["333,333.33", "5.00"],
    }


@pytest.mark.parametrize("seed", range(20))
def test_rounding_is_a_small_part_of_every_error(seed):
    rng = np.random.default_rng(seed)
    se = 10 ** (rng.uniform(-14, 14) + rng.uniform(0, 4) * rng.normal(size=12))
    estimate = se * 10 ** rng.uniform(-3, 7, 12) * rng.choice([-1, 1], 12)
    limits = {"estimate": estimate, "lower": estimate - 2 * se, "upper": estimate + 2 * se}
    for columns in (limits, {"estimate": estimate, "se": se}):
        for name, shown in cells(**columns).items():
            read = np.array([float(cell.replace(",", "")) for cell in shown])
            assert (np.abs(read - columns[name]) <= 0.051 * se).all()


def test_numbers_are_written_as_python_writes_them():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=2000) * 10 ** rng.uniform(-5, 11, 2000), np.arange(-999, 999) / 200]
    decimals = rng.integers(0, 9, len(values))
    shown = written(values, decimals, may_vanish=True).to_pylist()
    assert [cell.rstrip() for cell in shown] == [
        f"{v:z,.{d}f}" for v, d in zip(values, decimals, strict=True)
    ]
    assert len({len(cell) - len(cell.rstrip().partition(".")[0]) for cell in shown}) == 1
    whole = np.r_[values.astype(np.int64), -1000, -1_000_000, -(2**63), 2**63 - 1]
    assert with_commas(whole).to_pylist() == [f"{value:,}" for value in whole]


@pytest.mark.parametrize("width", [60, 80, 120])
@pytest.mark.parametrize("labelled", ["index", "levels", "columns", "nothing"])
def test_every_part_of_a_wide_table_fits_and_names_its_rows(width, labelled):
    numbers = pd.DataFrame({f"corr_{'long' * i}": [0.1, 0.2, 0.3] for i in range(25)})
    names = {"a": [f"{'x' * 70}{i}{'x' * 70}" for i in range(3)], "b": ["東京" * 30] * 3}
    table = numbers if labelled == "nothing" else pd.concat([pd.DataFrame(names), numbers], axis=1)
    if labelled in ("index", "levels"):
        table = table.set_index("a" if labelled == "index" else ["a", "b"])
    shown = text(table, width=width)
    assert max(map(cell_len, shown.splitlines())) <= width
    labels = {
        tuple(line.strip().split("  ")[0] for line in part.splitlines()[2:]) for part in shown.split("\n\n")
    }
    assert [len(set(own)) for own in labels] == [3]
    assert shown.count("0.300") == 25
