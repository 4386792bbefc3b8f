import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh

DATA = pd.DataFrame({"test": np.arange(24) // 3, "arm": list("ABC") * 8, "n": 900, "se": 5})
DATA["k"] = np.random.default_rng(0).binomial(900, 0.03 + DATA.test / 200 + DATA.index % 3 / 100)
COUNTS = ["tests.csv", "--successes", "k", "--trials", "n"]


@pytest.fixture
def read(run):
    DATA.to_csv("tests.csv", index=False)
    return lambda *arguments: pd.read_csv(io.StringIO(run(*arguments, "--format", "csv").out))


def test_within(run, read):
    nested = sh.rates(DATA, "k", "n", "arm", within="test")
    command = ["rates", *COUNTS, "--unit", "arm", "--within", "test"]
    assert_allclose(read(*command, "--rank-within", "test").p_best, nested.ranks(within="test").p_best)
    assert_allclose(read(*command, "--groups").sort_values("test").estimate, nested.groups.estimate)
    assert "Add --within" in run("rates", *COUNTS, "--groups").err
    found = read("means", "tests.csv", "--value", "k", "--se", "se", "--unit", "arm", "--within", "test")
    assert_allclose(found.estimate, sh.means(DATA, "k", "arm", "se", within="test").estimate.nlargest(24))


def test_experiments(run, read):
    lifts, command = sh.experiments(DATA, control="A"), ["experiments", *COUNTS, "--control", "A"]
    assert_allclose(read(*command).iloc[:, 2:], lifts.table, atol=1e-12)
    (new := DATA[:3].assign(test=99)).to_csv("new.csv", index=False)
    record = json.loads(run(*command, "--score", "new.csv", "--format", "json").out)
    assert_allclose([row["p_best"] for row in record["estimates"]], lifts.score(new).table.p_best)
    assert "expected_loss" in run(*command, "--report", "page.html").out
    assert "truly the highest" not in Path("page.html").read_text("utf-8")


def test_ranks_of_predictions(read):
    found = read(
        "fit", "tests.csv", "k ~ arm + (1 | test)", "--predict", "tests.csv", "--rank-within", "test"
    )
    expected = sh.lmer("k ~ arm + (1 | test)", DATA).estimates(DATA, ["test", "arm"]).ranks(within="test")
    assert list(zip(found.test, found.arm, strict=True)) == list(expected.index)
    assert_allclose(found.p_best, expected.p_best, atol=0.03)
