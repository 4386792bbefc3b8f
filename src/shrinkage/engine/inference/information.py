"""How much each level's own rows say about its effects."""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.threads import one_thread
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.point import Point
from shrinkage.engine.solve.elimination import SplitElimination
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.reduction import Reduction


def mean_variances(layout: Layout, traces: Floats) -> Floats:
    """The variance of a level's mean along each axis, from tr(V^-1 V_i). An idle term's is one."""
    own = traces[layout.entries.diagonal]
    return np.divide(layout.levels, own, out=np.ones(len(own)), where=own > 0)


@one_thread()
def level_information(plan: Plan, point: Point, place: int) -> Floats:
    """Z'V^-1 Z for each level of a term, (k, k, q), where V holds only the terms nested in this one.

    No other level's rows can tell those effects from the level's own, so they are noise to it. Such a V
    links no two levels, so one solve serves them all.
    """
    design, outer = plan.design, plan.design.terms[place]
    variances = np.zeros_like(point.values)
    for term, span in zip(design.terms, design.layout.terms, strict=True):
        if term is not outer and term.name and term.lies_within(outer):
            variances[:, span.columns] = point.values[:, span.columns]
    solved = outer.z
    if variances.any():
        reduction = Reduction(plan)
        elimination = SplitElimination(reduction.blocks, Point(variances, point.axes))
        _, scores = elimination.project(reduction.split(outer.z))
        solved = outer.z - design.times_z(elimination.effects_of(scores)[0])
    return outer.totals(solved)
