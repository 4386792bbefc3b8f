"""A fit from partitions is the fit from memory, which other tests hold to lme4's."""

import pickle
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from streamed_fits import assert_same_fit, close

import shrinkage as sh
from shrinkage import ShrinkageError
from shrinkage.core import memory
from shrinkage.mixed.model import streaming

SLOPES = "y ~ x + f + (1 + x | g)"


def test_every_source_gives_the_fit_from_memory(source, rows):
    formula = "y ~ x + f + side + (1 + x | g)"
    assert_same_fit(sh.lmer(formula, source), sh.lmer(formula, rows), rows)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + (1 | g) + (1 | h)", {"reml": False}),
        ("y ~ x * f + (1 | g/h)", {"weights": "w"}),
        ("y ~ x + offset(t) + (1 + x || g)", {"weights": "w", "priors": "weak"}),
        (
            "y ~ x + (1 | g)",
            {"weights": "n", "priors": {"residual": sh.Fixed(9.0), "g": sh.InverseGamma(3, 1)}},
        ),
        ("scale(y) ~ poly(x, 4) + factor(h) + (1 + scale(x) | g)", {}),
        ("y ~ bs(scale(x), df = 7) + bs(t, df = 5) + I(scale(x) > 0.5) + (1 | g)", {}),
        ("y ~ bs(x, df = 5, Boundary.knots = c(0, 4)) + poly(h, 8) + (1 | g)", {}),
        ("y ~ x + I(2 * x) + (1 | g)", {}),
    ],
)
def test_models(formula, options, file, rows):
    assert_same_fit(sh.lmer(formula, file, **options), sh.lmer(formula, rows, **options), rows)


def test_a_wide_partition_is_coded_in_pieces(file, rows, monkeypatch):
    monkeypatch.setattr(streaming, "CELLS_AT_ONCE", 400)
    assert_same_fit(sh.lmer(SLOPES, file), sh.lmer(SLOPES, rows), rows)


def test_profile_and_pickle(file, rows):
    fit = pickle.loads(pickle.dumps(sh.lmer("y ~ x + (1 | g)", file, weights="w")))
    close(fit.confint(), sh.lmer("y ~ x + (1 | g)", rows, weights="w").confint())
    assert len(fit._record.structure.response) < 50


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.fitted(),
        lambda fit: fit.residuals(),
        lambda fit: fit.predict(),
        lambda fit: fit.simulate(),
        lambda fit: fit.refit(np.zeros((fit.n_obs, 1))),
        lambda fit: fit.confint("bootstrap"),
        lambda fit: fit.plot_residuals(),
        lambda fit: sh.lrt(fit, fit),
    ],
)
def test_what_needs_rows_is_refused(call, file):
    with pytest.raises(ShrinkageError, match="needs the rows"):
        call(sh.lmer("y ~ x + (1 | g)", file))


@pytest.mark.parametrize("weights", [None, "w"])
def test_inference_is_the_same_or_refused(weights, file, rows):
    found, expected = (
        sh.lmer("y ~ x * f + offset(t) + (1 + x | g)", d, weights=weights) for d in (file, rows)
    )
    close(found.anova(), expected.anova())
    close(found.icc(), expected.icc())
    close(found.r2().to_frame(), expected.r2().to_frame())
    at = {"x": 1, "t": 0}
    close(found.marginal_means("f", at=at).table, expected.marginal_means("f", at=at).table)
    with pytest.raises(ShrinkageError, match="no mean of 'x', 't'"):
        found.marginal_means("f")
    if weights is None:
        close(found.anova(2), expected.anova(2))
    else:
        with pytest.raises(ShrinkageError, match="With weights"):
            found.anova(2)


def test_files_with_other_categories_types_and_columns(rows, tmp_path):
    rows = rows.assign(g=rows["g"].str[1:].astype("Int64") + 2**60)
    parts = [rows.iloc[:0], rows.iloc[:170], rows.iloc[170:340], rows.iloc[340:700], rows.iloc[700:]]
    parts = [part.astype({"f": "category"}) for part in parts]
    parts[1] = parts[1].astype({"t": int})
    parts[2] = parts[2].drop(columns="x").assign(f=None)
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{number}.parquet")
    whole = rows.assign(f=pd.Categorical(rows["f"], ["m", "z", "a"]))
    formula = "y ~ x + t + f + (1 | g)"
    assert_same_fit(sh.lmer(formula, tmp_path), sh.lmer(formula, whole), whole)


def test_a_categorical_keeps_its_order(rows):
    whole = rows.assign(f=pd.Categorical(rows["f"], ["z", "unused", "m", "a"], ordered=True))
    assert_same_fit(sh.lmer(SLOPES, dd.from_pandas(whole, 5)), sh.lmer(SLOPES, whole), whole)


def test_stray_words_are_judged_on_the_whole_column(rows):
    kids = rows["h"].clip(0, 4).astype(str).replace("4", "4+")
    whole = rows.assign(kids=kids)
    formula = "y ~ kids + (1 | g)"
    assert_same_fit(sh.lmer(formula, dd.from_pandas(whole, 3)), sh.lmer(formula, whole), whole)
    stray = rows.assign(kids=rows["h"].astype(str).mask(rows.index == 650, "n/a"))
    with pytest.raises(ShrinkageError, match="'n/a' in row 650"):
        sh.lmer(formula, dd.from_pandas(stray, 3))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx + (1 | g)", "no column 'xx'. Did you mean 'x'"),
        ("y ~ log(y + 1000 * (side == 'left') - 100) + (1 | g)", r"undefined in rows \d+"),
        ("y ~ scale(log(-n)) + (1 | g)", "undefined in row"),
        ("y ~ scale(0 * x) + (1 | g)", "spread of 0"),
        ("y ~ poly(h, 9) + (1 | g)", "needs 10 distinct values, and has 9"),
        ("I(0 * y + 3) ~ x + (1 | g)", "is constant"),
        ("f ~ x + (1 | g)", "must hold numbers"),
        ("cbind(k, n) ~ x + (1 | g)", "one column"),
        ("~ x + (1 | g)", "one column"),
    ],
)
def test_refusals(formula, message, source):
    with pytest.raises(ShrinkageError, match=message):
        sh.lmer(formula, source)


def test_a_refusal_names_the_file_and_its_row(rows, tmp_path):
    rows.iloc[:400].to_parquet(tmp_path / "a.parquet")
    rows.assign(x=rows["x"].mask(rows.index == 750, np.inf)).iloc[400:].to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ShrinkageError, match=r"In 'b.parquet': Column 'x' is infinite in row 350\."):
        sh.lmer(SLOPES, tmp_path)


def test_paths_with_nothing_to_fit(rows, tmp_path):
    def refused(path, message):
        with pytest.raises(ShrinkageError, match=message):
            sh.lmer(SLOPES, path)

    refused(tmp_path / "absent", "no file or folder")
    refused(tmp_path, "no Parquet files")
    rows.to_csv(tmp_path / "rows.csv")
    refused(tmp_path / "rows.csv", "as Parquet")
    rows.iloc[:0].to_parquet(tmp_path / "none.parquet")
    refused(tmp_path / "none.parquet", "has no rows")
    rows.iloc[170:340].to_parquet(tmp_path / "gaps.parquet")
    refused(tmp_path / "gaps.parquet", "170 rows with missing 'x'")


def test_cells_that_do_not_compress_are_refused(file, monkeypatch):
    monkeypatch.setattr(memory, "fits", lambda size: size < 60_000)
    with pytest.raises(ShrinkageError, match="each combination"):
        sh.lmer("y ~ x + (1 | g) + (1 | n) + (1 | h)", file)


def test_glmer_reads_its_columns_or_refuses(source, rows, monkeypatch):
    formula = "cbind(k, n - k) ~ x + (1 | g)"
    close(sh.glmer(formula, source).fixef(), sh.glmer(formula, rows).fixef())
    monkeypatch.setattr(memory, "fits", lambda size: False)
    with pytest.raises(ShrinkageError, match=r"glmer holds all rows.*4 columns needs about .* GB"):
        sh.glmer(formula, source)


def test_parquet_needs_no_dask(file):
    code = (
        "import sys, shrinkage; shrinkage.rates(sys.argv[1], 'k', 'n', 'g'); assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, str(file)], check=True)


def test_nested_factors_have_marginal_means(tmp_path):
    path = Path(__file__).parents[1] / "mixed/faults/nested_factors.csv"
    pd.read_csv(path).to_parquet(tmp_path / "rows.parquet", row_group_size=25)
    means = sh.lmer("y ~ a + ab + (1 | g)", tmp_path / "rows.parquet").marginal_means("a").table
    assert list(means.estimate) == pytest.approx([11.7442, 12.828, 12.071], abs=1e-3)  # as emmeans has them
