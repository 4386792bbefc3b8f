"""What a fit says of itself: its title, its notes and its warning."""

import warnings

import numpy as np

from shrinkage.core.errors import ConvergenceWarning, listing
from shrinkage.core.records import remembered
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.engine.search.nugget import at_edge
from shrinkage.mixed.checks.separation import escape_notes, rough_notes
from shrinkage.mixed.inference.components import covariance
from shrinkage.mixed.inference.overdispersion import overdispersion_notes
from shrinkage.mixed.inference.parts import part_notes
from shrinkage.mixed.integration import method_name, shortfall_notes
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord

AT_EDGE = (
    "A residual correlation is estimated at or next to its bound, where the data cannot tell it from the "
    "residual variance. Do not read those two alone, and compare the fit without the nugget."
)


def title(record: FitRecord) -> str:
    kind = "mixed model" if record.structure.groupings else "model"
    if record.linear:
        model = f"Linear {kind}, by {'REML' if record.reml else 'maximum likelihood'}"
    else:
        method = method_name(record) if record.structure.groupings else "maximum likelihood"
        family = f"zero-inflated {record.family.name}" if ZERO in record.outcome.parts else record.family.name
        model = f"{family.capitalize()} {kind} ({record.link.name} link), by {method}"
    return f"{model}, with priors on the variances" if record.parameters.priors.penalised else model


def notes(record: FitRecord, group: str | None = None) -> list[str]:
    """Those on variances at zero may be limited to one grouping factor."""
    return list(worded_notes(record, group))


@remembered
def worded_notes(record: FitRecord, group: str | None) -> list[str]:
    fitted = record.fitted
    singular = dict.fromkeys(
        record.design.owner(column).name for column in np.flatnonzero(fitted.singular[0]).tolist()
    )
    found = [*record.remarks, *record.structure.notes()]
    found += [_singular_note(record, name) for name in singular if group in (None, name)]
    if record.parameters.nuggets and at_edge(record.parameters, fitted.point).any():
        found.append(AT_EDGE)
    if record.structure.plan.approximate:
        found.append(
            "Approximate fit, by the iterative solver: the criterion has a Monte Carlo error of "
            f"{fitted.criterion_error[0]:.2g}."
        )
    if not fitted.converged[0]:
        found.append(_not_converged(record))
    if isinstance(record.fit, GeneralisedFit):
        found += (
            escape_notes(record.structure, record.fit)
            + part_notes(record)
            + rough_notes(record.fit)
            + shortfall_notes(record.fit)
            + overdispersion_notes(record)
        )
    return found


def _singular_note(record: FitRecord, name: str) -> str:
    matrix = covariance(record, name)
    zero = matrix.index[np.diag(matrix) == 0]
    if not len(zero):
        cause = f"the data cannot tell the effects of {name!r} apart"
        return f"Singular fit: {cause}, so one is estimated as a multiple or sum of the others."
    what = "the levels" if len(zero) == len(matrix) else f"the {listing(zero)} effects"
    cause = f"{what} of {name!r} differ no more than chance would make them"
    return f"Singular fit: {cause}, so their variance is estimated as zero."


def _not_converged(record: FitRecord) -> str:
    parameters, design = record.parameters, record.design
    advice = "fewer random terms, or priors='weak'"
    # The weak prior has no optimum where the random terms can fit every row, as a nugget does.
    columns = sum(term.levels * span.width for term, span in design.random_terms())
    if design.residual_structure:
        advice = "a simpler residual, or fewer random terms" if columns else "a simpler residual"
    elif not columns:
        advice = "a simpler model"
    elif parameters.weak or (record.linear and columns >= design.observations):
        advice = "fewer random terms"
    return (
        "The search for the variances stopped before it reached an optimum, so the estimates may be off. "
        f"Try {advice}."
    )


def warn_unless_converged(record: FitRecord, stacklevel: int) -> None:
    if not record.fitted.converged[0]:
        warnings.warn(_not_converged(record), ConvergenceWarning, stacklevel=stacklevel + 1)
