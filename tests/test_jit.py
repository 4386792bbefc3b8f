"""Whatever befalls the compile cache, a kernel gives its answer."""

import errno
import math
import shutil

import numba
import numpy as np
import pytest

from shrinkage.core import jit
from shrinkage.core.compilation import dispatcher


def double(x):
    return 2 * x


def was_cached():
    """Call the kernel as a new run would."""
    compiled = dispatcher(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def with_zeros_in_the_code(content):
    at = max(content.find(b"\x7fELF"), 0) + 64
    return content[:at] + bytes(64) + content[at + 64 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda content: content[: len(content) // 2], lambda _: b"junk", with_zeros_in_the_code],
)
def test_a_damaged_cache_is_replaced(cache, pattern, damage):
    assert not was_cached()
    (file,) = cache.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert not was_cached()
    assert was_cached()


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_file_that_can_be_neither_read_nor_replaced(cache, pattern):
    was_cached()
    (file,) = cache.rglob(pattern)
    file.unlink()
    file.mkdir()
    assert not was_cached()


def test_a_full_disk(cache, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.replace", fail)
    assert not was_cached()
    assert not was_cached()


def test_a_folder_that_is_lost_after_the_import(cache):
    compiled = dispatcher(double)
    shutil.rmtree(cache)
    cache.touch()
    assert compiled(21) == 42


def add_logs(values, out):
    for i in range(len(values)):
        out[i] += math.log(values[i])


def test_python_runs_a_light_kernel_until_the_allowance_is_spent(monkeypatch):
    monkeypatch.setattr(jit, "_allowance", 25.0)
    light = jit.light_kernel(lambda x: 10)(double)
    light.compiled = lambda x: "compiled"
    assert [light(21) for _ in range(4)] == [42, 42, "compiled", "compiled"]


def test_where_python_would_raise_the_compiled_kernel_starts_afresh(monkeypatch):
    monkeypatch.setattr(jit, "_allowance", 25.0)
    out = np.ones(2)
    jit.light_kernel(lambda *_: 1)(add_logs)(np.array([math.e, 0.0]), out)
    assert out.tolist() == [2, -np.inf]
