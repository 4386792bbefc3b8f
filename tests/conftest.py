import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
# The tests already use every core, and BLAS's threads would spin against each other.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# glibc would hand each large array's pages back to the system, and then fault them in again.
os.environ["MALLOC_MMAP_THRESHOLD_"], os.environ["MALLOC_TRIM_THRESHOLD_"] = str(2**25), str(2**28)

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_configure():
    """Thousands of collected tests would be searched for garbage again and again."""
    gc.set_threshold(20_000, 20, 50)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def two_threads():
    """For the tests of work that is shared between threads."""
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(2, "blas"):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data that may not be redistributed, beside the repository."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not (path / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "needs ../shared, which holds data that cannot be redistributed"
        )
    return path
