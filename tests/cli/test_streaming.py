"""A folder, or a large Parquet file, gives what a small file of the same rows gives."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from shrinkage import partitions
from shrinkage.cli import batches

FORMULA = "y ~ x + year + (1 | g)"
COMMANDS = [
    ("fit", FORMULA),
    ("fit", FORMULA, "--group", "g"),
    ("fit", FORMULA, "--predict", "new.csv"),
    ("fit", "cbind(k, n - k) ~ x + (1 | g)", "--family", "binomial"),
    ("means", "--value", "y", "--unit", "g"),
    ("rates", "--successes", "k", "--trials", "n", "--unit", "g"),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """With a heading in capitals, padded labels and numbers kept as text."""
    monkeypatch.setattr(partitions.parquet, "BATCH_ROWS", 70)
    rng = np.random.default_rng(0)
    g, x = rng.integers(0, 12, 300), rng.normal(size=300).round(3)
    rows = pd.DataFrame({"G": [f"team {k}" + " " * (i % 2) for i, k in enumerate(g)], "x": x.astype(str)})
    rows["y"] = x + rng.normal(size=12)[g] + rng.normal(size=300)
    rows["n"], rows["k"] = 20, rng.binomial(20, rng.beta(4, 6, 12)[g])
    rows["year"] = np.repeat([2022, 2023, 2024], 100)
    rows["keep"] = np.where(rng.random(300) < 0.05, np.nan, rng.random(300))
    rows.to_parquet(tmp_path / "rows.parquet")
    rows.to_parquet(tmp_path / "folder", partition_cols=["year"], index=False)
    (tmp_path / "new.csv").write_text("g,x,year\nteam 3,1,2023\nother,2,2024\n")


def table(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_same_output(command, run, monkeypatch):
    name, *options = (*command, "--where", "keep < 0.8 & year > 2022", "--format", "csv")
    expected = run(name, "rows.parquet", *options)
    assert "missing value in --where" in expected.err
    monkeypatch.setattr(batches, "MANY_ROWS", 100)
    if "--family" not in command:
        monkeypatch.delattr(partitions.Partitions, "collect")  # so no one holds the rows
    for path in ("rows.parquet", "folder"):
        found = run(name, path, *options)
        assert_frame_equal(table(found), table(expected), rtol=1e-7)
        assert found.err == expected.err


def test_a_view_of_the_rows_reads_them(run):
    found, expected = (
        table(run("fit", path, FORMULA, "--show", "fitted", "--where", "keep < 0.8", "--format", "csv"))
        for path in ("folder", "rows.parquet")
    )
    np.testing.assert_allclose(found["fitted"], expected["fitted"], rtol=1e-7)


def test_refusals(run):
    assert "No row meets" in run("fit", "folder", FORMULA, "--where", "year > 2030").err
    assert "no column 'z'" in run("fit", "folder", "y ~ z + (1 | g)").err
    assert "inside the folder" in run("fit", "folder", FORMULA, "-o", "folder/fit.csv").err
