import pytest

from shrinkage.core.threads import one_thread


@pytest.fixture(autouse=True)
def small_matrices():
    """As in a fit: NumPy's and SciPy's threads would spin against each other."""
    with one_thread():
        yield
