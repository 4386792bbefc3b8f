"""An ID column where a few levels belong is refused by name."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

ROWS = 12_000
TRIAL = "trial --response y --treatment g"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    rng, row, path = np.random.default_rng(0), np.arange(ROWS), tmp_path_factory.mktemp("ids") / "ids.csv"
    labels = {"id": row, "pair": row // 2, "g": row % 7, "side": row % 2, "f": row % 200}
    table = pd.DataFrame({name: [f"{name}{k}" for k in codes] for name, codes in labels.items()})
    table.assign(y=rng.normal(size=ROWS), k=row % 3, n=5, date="2024-01-01").to_csv(path, index=False)
    return str(path)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit y~id+(1|g)", "limit of 5,000 columns: 'id'"),
        ("fit y~(id|g)", "limit of 5,000 columns: 'id'"),
        ("fit y~(f||g)", "200 random effects, and the limit is 100"),
        ("rates --successes k --trials n --covariates id", "limit of 5,000 columns: 'id'"),
        ("means --value y --unit pair --covariates pair", "limit of 5,000 columns: 'pair'"),
        ("splits --value y --unit g --split side --adjust id", "limit of 5,000 columns: 'id'"),
        ("consistency --value y --unit id", "Every unit has one row"),
        (f"{TRIAL} --block id", "Each level of 'id' has one plot"),
        (f"{TRIAL} --block pair --replicate pair", "limit is 1,000 replicates"),
        (
            "league --column home=id --column away=g --column home_goals=k --column away_goals=n",
            "limit is 2,000",
        ),
    ],
)
def test_refusals(run, file, command, message):
    name, *options = command.split()
    result = run(name, file, *options)
    assert (result.status, result.out) == (1, "")
    assert message in result.err


def test_thousands_of_small_blocks_need_no_table_of_their_pairs(run, file):
    name, *options = f"{TRIAL} --block pair --no-replicate".split()
    run(name, file, *options, "--where", "y > 0")  # imports and compiles, untraced
    tracemalloc.start()
    result = run(name, file, *options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "12,000 plots in 6,000 blocks" in result.out
    assert peak < 8 * 6000**2 / 2
