"""Mixed models from a formula and a table."""

from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.linear import lmer

__all__ = ["MixedFit", "lmer"]
