"""Generalised linear mixed models."""

from collections.abc import Sequence
from typing import Any

from shrinkage.core.arguments import one_of
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.engine.families.link import known_links
from shrinkage.engine.objectives.accuracy import Quadrature
from shrinkage.engine.solve.remainder import Method
from shrinkage.formula import Contrasts, Formula, model_frame, parse
from shrinkage.mixed.checks.identifiability import check_identified
from shrinkage.mixed.estimation import estimate_generalised
from shrinkage.mixed.fit import GeneralisedMixedFit
from shrinkage.mixed.integration import checked_quadrature
from shrinkage.mixed.model.outcomes import OUTCOMES, Grades
from shrinkage.mixed.model.parts import DISPERSION, ZERO, parse_part
from shrinkage.mixed.model.priors import Priors, variance_priors
from shrinkage.mixed.model.relationships import Relationships, read_relationships
from shrinkage.mixed.model.structure import Structure, solver_advice
from shrinkage.mixed.record import FitRecord
from shrinkage.mixed.wording import warn_unless_converged
from shrinkage.tables.partitions import in_memory


@one_thread()
def glmer(
    formula: str,
    data: Any,
    family: str = "binomial",
    weights: str | None = None,
    priors: Priors = None,
    *,
    link: str | None = None,
    zero: str | None = None,
    dispersion: str | None = None,
    grades: Sequence[Any] | None = None,
    quadrature: Quadrature = "auto",
    relationships: Relationships = None,
    residual: None = None,
    contrasts: Contrasts = None,
    solver: Method = "auto",
) -> GeneralisedMixedFit:
    """Fit a generalised linear mixed model by maximum likelihood.

    Parameters
    ----------
    formula : str
        As for `lmer`. A binomial response is 0 or 1, two labels (the later one is a success),
        cbind(successes, failures), or a proportion with the trials as `weights`.
    data : table
        A pandas or polars frame, an Arrow table or a dict of columns. From a Dask DataFrame or a Parquet
        path, the formula's columns are read into memory.
    family : {"binomial", "poisson", "negative-binomial", "gamma", "beta", "beta-binomial", "ordinal"}
        What kind of response it is: successes, counts, amounts, shares or ordered grades.
    weights : str, optional
        A column that multiplies each row's log likelihood, or holds the trials behind a proportion.
    priors : "weak" or dict, optional
        As for `lmer`, on the link scale.
    link : str, optional
        "log" for counts and amounts. For successes and shares "logit", the default, "probit" or "cloglog".
    zero : str, optional
        A formula's right side, such as "1" or "site", for the logit of the chance of an extra zero.
    dispersion : str, optional
        Likewise for the log of the family's precision, as in glmmTMB. By default it is constant.
    grades : list, optional
        The labels of an ordinal response, from the lowest. Numbers and ordered categoricals need none.
    quadrature : "auto" or int
        By default the group effects are integrated out as accurately as the data need. A number is the
        nodes along each effect, as lme4's nAGQ, so 1 is Laplace's method.
    relationships : dict, optional
        As for `lmer`.
    residual : None
        Refused, since only `lmer` has residuals to structure. Use a term such as ar1(0 + factor(week) | id).
    contrasts : str or dict, optional
        As for `lmer`. They hold in `zero` and `dispersion` too.
    solver : {"auto", "exact", "iterative"}
        By default exact, unless crossed factors have so many levels that it would be slow or too big.

    Examples
    --------
    >>> import shrinkage as sh
    >>> games = sh.example().query("season == 2016")
    >>> sh.glmer("home_goals ~ (1 | home) + (1 | away)", games, family="poisson").converged
    True
    """
    if not (kind := OUTCOMES.get(str(family).lower())):
        raise ShrinkageError(
            f"family must be one of {listing(OUTCOMES, 10)}, not {family!r}. For a normal one use lmer."
        )
    if residual is not None:
        raise ShrinkageError(
            f"A {family} model has no residuals for residual= to structure, since the family sets each row's "
            "noise. Give the formula a term such as ar1(0 + factor(week) | id)."
        )
    link = kind.links()[0] if link is None else str(link).lower()
    one_of(link, f"The link of the {family} family", kind.links())
    parsed = parse(formula)
    parts = _parts(str(family).lower(), {DISPERSION: dispersion, ZERO: zero})
    columns = [name for part in (parsed, *parts.values()) for name in part.columns]
    data = in_memory(data, [*dict.fromkeys(columns), weights], "glmer")
    levels, related = read_relationships(relationships, parsed)
    frame = model_frame(
        parsed, data, weights, kind.may_be_labels, parts, kind.graded, contrasts, levels=levels
    )
    structure = Structure(
        frame, solver, linear=False, weights=weights, thresholds=kind.graded, relationships=related
    )
    if grades is not None and not kind.graded:
        raise ShrinkageError("grades is for family='ordinal'.")
    outcome = kind(structure) if grades is None else Grades(structure, grades)
    quadrature = checked_quadrature(quadrature, structure.design)
    given = variance_priors(priors, structure)
    if given.residual:
        raise ShrinkageError("A generalised model has no residual variance. Remove its prior.")
    distribution = outcome.family(known_links()[link])
    check_identified(structure, given)
    with progress("Fitting"), solver_advice():
        fit = estimate_generalised(structure, distribution, given, quadrature)
    record = FitRecord(structure, outcome, fit, tuple(outcome.remarks(data)))
    warn_unless_converged(record, stacklevel=3)
    return GeneralisedMixedFit(record)


def _parts(family: str, given: dict[str, str | None]) -> dict[str, Formula]:
    """A family with a dispersion always has that part."""
    allowed, parts = OUTCOMES[family].part_names, {}
    for name, text in given.items():
        if text is None and name == DISPERSION and name in allowed:
            text = "1"
        if text is None or not (formula := parse_part(name, text)):
            continue
        if name not in allowed:
            others = [other for other, kind in OUTCOMES.items() if name in kind.part_names]
            raise ShrinkageError(
                f"The {family} family takes no {name} formula. It is for {listing(others, 10)}."
            )
        parts[name] = formula
    return parts
