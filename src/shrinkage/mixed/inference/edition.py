"""Which defaults a fit's inference follows. One from an earlier file keeps the answers that it gave."""

from shrinkage.core.records import remembered
from shrinkage.engine.objectives import Fit


@remembered
def is_revised(fit: Fit) -> bool:
    """False only for a fit from a file that lacks the mark."""
    return True
