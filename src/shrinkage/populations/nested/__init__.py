"""Units within groups, on arrays: on the link's scale, a unit's value is its group's plus a departure.

Each level has a population of its own, which is normal or of the shape that `flexible` learns. Either is held
as a mixture of normals. The levels exchange normal messages (expectation propagation; Minka, 2001).
"""

from shrinkage.populations.nested.learning import learn_nested
from shrinkage.populations.nested.messages import NestedPopulation, NestedUnits
from shrinkage.populations.nested.posterior import GroupPosterior, UnitPosterior

__all__ = ["GroupPosterior", "NestedPopulation", "NestedUnits", "UnitPosterior", "learn_nested"]
