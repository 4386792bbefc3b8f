import numpy as np
import psutil
import pytest

import shrinkage as sh
from shrinkage import memory


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 100_000_000)


def test_a_refusal_gives_the_size_and_the_remedy(little_memory):
    memory.require(5e7, "This", "Do less.")
    with pytest.raises(sh.ShrinkageError, match=r"This needs about 3\.0 GB .* 0\.1 GB is free\. Do less"):
        memory.require(3e9, "This", "Do less.")


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", (str(limit), str(tmp_path / "absent")))
    limit.write_text("max\n")
    assert 0 < memory.available() <= psutil.virtual_memory().total
    limit.write_text("1000\n")
    assert memory.available() == 0


def test_large_crossed_factors_go_iterative_and_nested_ones_stay_exact(little_memory):
    rng = np.random.default_rng(0)
    a, b = rng.integers(5000, size=(2, 150_000))
    y = rng.normal(size=len(a)) + rng.normal(size=5000)[a]
    with pytest.raises(sh.ShrinkageError, match=r"5,000 group effects.*GB.*Drop a grouping factor"):
        sh.lmer("y ~ (1 | a) + (1 | b)", {"y": y, "a": a, "b": b}, solver="exact")
    assert sh.lmer("y ~ (1 | a) + (1 | b)", {"y": y, "a": a, "b": b}).approximate
    nested = sh.lmer("y ~ (1 | a) + (1 | b)", {"y": y, "a": 2 * a + b % 2, "b": a})
    assert nested.converged
    assert not nested.approximate


def test_a_huge_fixed_factor_is_refused(little_memory):
    rows = np.arange(20_000)
    with pytest.raises(sh.ShrinkageError, match="GB of memory"):
        sh.lmer("y ~ factor(k) + (1 | g)", {"y": np.sin(rows), "k": rows // 10, "g": rows % 7})
