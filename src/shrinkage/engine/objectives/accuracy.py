"""How the effects are integrated out: as accurately as the data need, or as the caller asks."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.objectives.bias import is_biased
from shrinkage.engine.objectives.laplace import LaplaceObjective
from shrinkage.engine.objectives.mode import Working
from shrinkage.engine.objectives.propagation import NODES, Propagation
from shrinkage.engine.objectives.quadrature import MOST_EFFECTS
from shrinkage.engine.search.newton import minimise
from shrinkage.engine.search.quadratic import Optimum

Integration = int | Propagation  # a number is of nodes along each effect, and one is Laplace's method
Quadrature = Integration | Literal["auto"]
ObjectiveMaker = Callable[[Working | None, Integration], LaplaceObjective]

# The nodes along each effect that are tried in turn, by the number of effects.
LADDERS = {
    1: (1, 5, 9, 15, 25, 40, 64, 100, 160, 250),
    2: (1, 5, 8, 12, 18, 27, 40, 60),
    3: (1, 4, 6, 9, 13, 18, 25),
}
AGREEMENT = 0.005  # between the criteria of two rules, within which the coarser is accurate
SLIGHT = 1e-4  # a disagreement for each level that moves the optimum too little for a search not to wait
SMALL_LEVELS = 8  # observations each, below which Laplace's optimum can be a poor start
FEW_ROWS = 2000  # with which 15 nodes cost less than Python's overhead
MANY_ROWS = 20_000  # with which every node is felt
MOST_WORK = 1e9  # rows times nodes: about ten seconds for each evaluation
ONE = np.zeros(1, np.intp)


class Attempt(NamedTuple):
    integration: Integration
    objective: LaplaceObjective
    found: Optimum
    shortfall: float = 0.0  # between the criteria of the last two rules that were tried


def has_quadrature(design: ConditionedDesign) -> bool:
    """Whether the likelihood splits into one small integral for each level."""
    plain = not (design.general or design.layout.patterned)
    return plain and len(design.random_terms()) == 1 and len(design.terms[0].z) <= MOST_EFFECTS


def first_nodes(design: ConditionedDesign, quadrature: Quadrature, observations: float) -> int:
    """For the first search, which may start from many points."""
    term = design.terms[0]
    if not has_quadrature(design) or len(term.z) > 1 or isinstance(quadrature, Propagation):
        return 1
    if design.rows <= FEW_ROWS:
        return 15 if quadrature == "auto" else quadrature
    if observations > SMALL_LEVELS * term.levels:
        return 1
    return 9 if quadrature == "auto" else min(quadrature, 15)


def refine(first: Attempt, quadrature: Quadrature, make: ObjectiveMaker) -> Attempt:
    """From the first search's optimum to the last's."""
    plan = first.objective.plan
    if quadrature == first.integration or not plan.design.random_terms():
        return first
    if isinstance(quadrature, Propagation):
        integration: Integration = quadrature
    elif has_quadrature(plan.design):
        if quadrature == "auto":
            return _climb(first, make)
        integration = quadrature
    elif quadrature != "auto":
        integration = Propagation.of(plan.design, max(quadrature, NODES))
    elif is_biased(first.objective, first.found):
        variances = first.objective.parameters.relative(first.found.point).values
        narrow = plan.design.rows > MANY_ROWS and variances.sum() < 1.5  # where half the nodes are as good
        integration = Propagation.of(plan.design, NODES // 2 if narrow else NODES)
    else:
        return first
    objective = make(first.objective.start, integration)
    found = minimise(objective, first.found.point, ONE)
    if not np.isfinite(found.value[0]):
        # With extra zeros Laplace's search can end where a level's mode splits, which no sites can match.
        point, objective = first.found.point[ONE], make(None, integration)
        terms = objective.parameters.terms
        point.values[:, terms] /= np.where(objective.parameters.frozen[terms], 1, 4)
        found = minimise(objective, point, ONE)
    return Attempt(integration, objective, found)


def _climb(search: Attempt, make: ObjectiveMaker) -> Attempt:
    """Take finer rules until the next one agrees."""
    integration, objective, found, gap = search
    design, failures, due = objective.plan.design, 0, False
    effects, levels = len(design.terms[0].z), design.terms[0].levels
    for nodes in LADDERS[effects][LADDERS[effects].index(integration) + 1 :]:
        # Estimates that run off would take every rule in turn.
        failures += not found.converged[0]
        if failures > 1 or (integration != 1 and design.rows * nodes**effects > MOST_WORK):
            break
        finer = make(objective.start, nodes)
        value = finer(found.point, ONE).value
        gap = abs(float(value[0] - found.value[0]))
        if gap < AGREEMENT and found.converged[0]:
            break
        integration, objective = nodes, finer
        due = bool(found.converged[0]) and gap < SLIGHT * levels
        found = found._replace(value=value) if due else minimise(finer, found.point, ONE)
    return Attempt(integration, objective, minimise(objective, found.point, ONE) if due else found, gap)
