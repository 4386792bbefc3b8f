"""A fit leaves BLAS's threads as it found them."""

import threading

import numba
import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be counted)
from threadpoolctl import threadpool_info

from shrinkage.core import threads
from shrinkage.core.threads import one_thread


def counts():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_the_setting_is_restored_when_another_thread_finishes_last(two_threads):
    before, entered, may_leave = counts(), threading.Event(), threading.Event()

    @one_thread()
    def other():
        entered.set()
        may_leave.wait(10)

    thread = threading.Thread(target=other)
    with one_thread():
        assert set(counts()) <= {1}
        thread.start()
        entered.wait(10)
    may_leave.set()
    thread.join()
    assert counts() == before


@pytest.mark.parametrize(
    ("setting", "parts"),
    [
        ({}, 6),
        ({"OMP_NUM_THREADS": "2"}, 2),
        ({"VECLIB_MAXIMUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": ""}, 6),
    ],
)
def test_loops_use_the_cores_where_no_blas_is_found(monkeypatch, setting, parts):
    monkeypatch.setattr(threads, "_libraries", list)
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 6)
    monkeypatch.setattr(threads.os, "environ", setting)
    with one_thread():
        assert (threads.parts_for(1e9), threads.parts_for(1e3)) == (parts, 1)
