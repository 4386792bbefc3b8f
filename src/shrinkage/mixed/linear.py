"""Linear mixed models."""

from typing import Any

from shrinkage.core.arguments import true_or_false
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.engine.objectives.linear import LinearModel
from shrinkage.engine.solve.remainder import Method
from shrinkage.formula import Contrasts, model_frame, parse, parse_residual
from shrinkage.mixed.checks.linear import check_design
from shrinkage.mixed.estimation import estimate_linear
from shrinkage.mixed.fit import MixedFit
from shrinkage.mixed.model.outcomes import Outcome
from shrinkage.mixed.model.priors import Priors, variance_priors
from shrinkage.mixed.model.relationships import Relationships, read_relationships
from shrinkage.mixed.model.streaming import streamed_structure
from shrinkage.mixed.model.structure import Structure, solver_advice
from shrinkage.mixed.record import FitRecord
from shrinkage.mixed.wording import warn_unless_converged
from shrinkage.tables.partitions import as_partitions, in_memory


@one_thread()
def lmer(
    formula: str,
    data: Any,
    reml: bool = True,
    weights: str | None = None,
    priors: Priors = None,
    *,
    relationships: Relationships = None,
    residual: str | None = None,
    contrasts: Contrasts = None,
    solver: Method = "auto",
) -> MixedFit:
    """Fit a linear mixed model, as lme4's `lmer` does.

    Parameters
    ----------
    formula : str
        In lme4's language, as in "y ~ x + (1 + x | g) + (1 | h)".
    data : table
        A pandas or polars frame, an Arrow table or a dict of columns. Rows with a missing value are
        left out and counted. A Dask DataFrame or a Parquet path is read a part at a time, and the
        fit then keeps no rows, unless it has mm(), relationships or a residual structure.
    reml : bool
        Restricted maximum likelihood, or else maximum likelihood.
    weights : str, optional
        A column of weights: a row's residual variance is sigma^2 over its weight.
    priors : "weak" or dict, optional
        "weak" is blme's default, which keeps variances off zero. A dict maps a grouping factor, a
        (factor, term) pair or "residual" to an `InverseGamma`, a `Fixed` variance or "weak".
    relationships : dict, optional
        For a grouping factor whose levels are related, a `Pedigree` or a kinship matrix labelled on both
        axes. Its levels that have no rows are estimated too.
    residual : str, optional
        A structure for the residuals: "diag(site)", "ar1(t | id)", "car1(t | id)", "cs(visit | id)",
        "us(visit | id)", or a field's "ar1(row):ar1(col)".
    contrasts : str or dict, optional
        How fixed factors are coded: "sum", "helmert" or "poly" for all, or a dict that gives some factors
        one of those, or the level that is their baseline. By default that is the first.
    solver : {"auto", "exact", "iterative"}
        By default exact, unless crossed factors have so many levels that it would be slow or too big.

    Examples
    --------
    >>> import shrinkage as sh
    >>> games = sh.example().query("season == 2016")
    >>> fit = sh.lmer("I(home_goals - away_goals) ~ (1 | home) + (1 | away)", games)
    >>> fit.n_obs
    380
    """
    reml = true_or_false(reml, "reml")
    parsed, parts = parse(formula), as_partitions(data)
    if len(parsed.outcomes) > 1:
        raise ShrinkageError("lmer needs one column of numbers before the ~, and cbind() is for glmer.")
    levels, related = read_relationships(relationships, parsed)
    within = None if residual is None else parse_residual(residual)
    if parts is None or related or within or any(terms.weights for terms in parsed.random):
        data = in_memory(
            data, [*dict.fromkeys(parsed.columns + (within.columns if within else ())), weights], "lmer"
        )
        frame = model_frame(parsed, data, weights, contrasts=contrasts, levels=levels, residual=within)
        structure = Structure(frame, solver, weights=weights, relationships=related)
    else:
        structure = streamed_structure(parsed, parts, weights, solver, contrasts)
    with progress("Fitting"), solver_advice():
        model = LinearModel(structure.plan, reml, variance_priors(priors, structure))
        check_design(structure, model)
        fit = estimate_linear(structure, model, structure.response[None])
    record = FitRecord(structure, Outcome(structure), fit)
    warn_unless_converged(record, stacklevel=3)
    return MixedFit(record)
