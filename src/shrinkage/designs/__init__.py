"""Plan block designs."""

from shrinkage.designs.comparison import compare_estimators
from shrinkage.designs.efficiency_factor import efficiency
from shrinkage.designs.planning import bibd, rcbd

__all__ = ["bibd", "compare_estimators", "efficiency", "rcbd"]
