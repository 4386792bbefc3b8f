"""A fit leaves BLAS's threads as it found them."""

import threading

import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be counted)
from threadpoolctl import threadpool_info

from shrinkage.engine.threads import one_thread


def counts():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_the_setting_is_restored_when_another_thread_finishes_last():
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
