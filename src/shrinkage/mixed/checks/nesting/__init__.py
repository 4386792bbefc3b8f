"""Whether one model is a special case of another, judged by their columns and not by their names."""

from shrinkage.mixed.checks.nesting.columns import added_parts, check_fixed, hypothesis
from shrinkage.mixed.checks.nesting.terms import added_variances

__all__ = ["added_parts", "added_variances", "check_fixed", "hypothesis"]
