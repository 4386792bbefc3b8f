import numpy as np
import pandas as pd
import pytest

from shrinkage.tables import partitions


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(partitions.parquet, "BATCH_ROWS", 170)


@pytest.fixture(scope="session")
def rows():
    """Sorted, so that no part has every level or the whole range of x, and with gaps in each column."""
    rng, n = np.random.default_rng(0), 900
    g, h = np.sort(rng.integers(0, 40, n)), rng.integers(0, 9, n)
    x = rng.normal(size=n) + g / 10
    frame = pd.DataFrame(
        {
            "g": [f"g{40 - k}" for k in g],
            "h": h,
            "f": np.where(g < 30, rng.choice(["m", "z"], n), rng.choice(["a", "m"], n)),
            "x": x,
            "t": rng.poisson(2, n) - 1.0,
            "age": rng.normal(30, 5, 40)[g],
            "side": np.array(["left", "right"])[g // 25],
            "w": rng.uniform(0.5, 3, n) * (rng.random(n) > 0.02),
            "se": rng.uniform(0.5, 2, n),
            "n": rng.integers(1, 30, n),
            "y": rng.normal(size=40)[g] + x * (1 + rng.normal(size=40)[g] / 2) + rng.normal(size=9)[h],
        }
    )
    frame["y"] += rng.normal(size=n) + rng.normal(size=(40, 9))[g, h] / 2
    frame["k"] = rng.binomial(frame["n"], rng.beta(6, 12, 40)[g])
    frame["p"] = frame["k"] / frame["n"]
    frame.loc[rng.random(n) < 0.02, "g"] = None
    frame.loc[170:339, "x"] = np.nan
    frame.loc[[700, 800], "y"] = np.nan
    return frame


@pytest.fixture(scope="session")
def file(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("parquet") / "rows.parquet"
    rows.to_parquet(path, row_group_size=250)
    return path


@pytest.fixture(scope="session")
def folder(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("hive")
    rows.to_parquet(path, partition_cols=["side"], index=False)
    return path


@pytest.fixture(scope="session")
def lazy(rows):
    """Seven partitions, of which the first is empty and one has no x at all."""
    import dask.dataframe as dd

    edges = [0, 0, 170, 340, 341, 600, 750, 900]
    return dd.from_map(lambda k: rows.iloc[edges[k] : edges[k + 1]], range(7), meta=rows.iloc[:0])


@pytest.fixture(params=["file", "folder", "lazy"])
def source(request):
    return request.getfixturevalue(request.param)
