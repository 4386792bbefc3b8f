"""`trial`: from a table of plots to a model of its layout, or to a question about it."""

from typing import Any

import numpy as np

from shrinkage.core.arguments import true_or_false
from shrinkage.core.errors import ShrinkageError, left_out_notes, listing
from shrinkage.core.progress import progress
from shrinkage.formula import ModelData, Role
from shrinkage.tables.columns import Columns
from shrinkage.trials.adjustments import as_list, centred_covariates, check_positions
from shrinkage.trials.choice import choose
from shrinkage.trials.environment_variances import failure_notes
from shrinkage.trials.models import Models
from shrinkage.trials.plots import Plots, read_plots
from shrinkage.trials.questions import PlotClues
from shrinkage.trials.readings import question
from shrinkage.trials.result import Trial
from shrinkage.trials.reused_labels import other_columns

MOST_REPLICATES = 1_000


@progress("Fitting")
def trial(
    data: Any,
    response: Any = "yield",
    treatment: Any = "gen",
    block: Any = "block",
    replicate: Any = None,
    *,
    environment: Any = None,
    row: Any = None,
    column: Any = None,
    checks: Any = None,
    covariates: Any = None,
    relationship: Any = None,
    subsamples: bool = False,
    spatial: bool = True,
    one_variance: bool = False,
    as_given: bool = False,
    positive_part: bool = True,
    level: float = 0.95,
) -> Trial:
    """Estimate and rank the treatment means of a trial, at one site or in a series.

    Treatments and blocks are random, with variances by REML, and the estimates are the EBLUPs. Where the
    data show sites, replicates, subsamples or a second treatment that were not named, it stops and asks.

    Parameters
    ----------
    data : table
        A row per plot. Rows with a missing value are left out and counted.
    response, treatment, block : column
        A field book's "treatment" stands in for "gen". `block=None` is a trial with no blocks.
    replicate : column or False, optional
        Blocks are nested in replicates. False says that there are none, and implies `as_given`.
    environment : column or list of columns, optional
        Such as "site" or ["year", "site"]. The treatments interact with each, and with their combination.
    row, column : column, optional
        The field's rows and columns, as random effects. With both, neighbouring plots may be correlated.
    checks : label or list of labels, optional
        Treatments that are fixed, so neither shrunk nor part of the others' variance.
    covariates : column or list of columns, optional
        Fixed effects of the plots. The means are adjusted to the covariates' means.
    relationship : DataFrame or Pedigree, optional
        How the treatments are related, as for `lmer`. Those in it that have no plots are estimated too.
    subsamples : bool
        The rows of one treatment in one block (and row and column) are samples from one plot.
    spatial : bool
        False fits no correlation between neighbouring plots, even where the data show one.
    one_variance : bool
        Give all environments one residual variance, even where theirs clearly differ.
    as_given : bool
        Ask nothing about the layout.
    positive_part : bool
        Stop the `james_stein` column at the grand mean. False gives the estimator as printed.
    level : float
        The coverage of the intervals.

    Examples
    --------
    >>> import shrinkage as sh
    >>> plots = {"gen": list("ABC") * 2, "block": [1, 1, 1, 2, 2, 2], "yield": [4, 6, 9, 5, 8, 10]}
    >>> sh.trial(plots).design.kind
    'RCBD'
    """
    positive_part = true_or_false(positive_part, "positive_part")
    subsamples, as_given = true_or_false(subsamples, "subsamples"), true_or_false(as_given, "as_given")
    spatial, one_variance = true_or_false(spatial, "spatial"), true_or_false(one_variance, "one_variance")
    if response is None:
        raise ShrinkageError("Name the response: the column that was measured on each plot.")
    data = Columns(data)
    if _is_absent_default(treatment, "gen", data) and "treatment" in data:
        treatment = "treatment"
    if replicate is False:
        replicate, as_given = None, True
    environment, covariates = as_list(environment), _covariate_names(covariates, data)
    others = [("row", row), ("column", column)]
    others += [("environment", name) for name in environment] + [("covariate", name) for name in covariates]
    used = [response, treatment, replicate, *(name for _, name in others)]
    if _is_absent_default(block, "block", data):
        if not _nothing_is_left(data, used, relationship is not None):
            raise _no_block(data, used)
        block = None
    table = read_plots(data, treatment, block, replicate, response, others)
    layout = Plots.read(
        table,
        treatment,
        block,
        replicate,
        environment=environment,
        row=row,
        column=column,
        subsamples=subsamples,
        related=relationship is not None,
    )
    if layout.environments == 1 and layout.replicates > MOST_REPLICATES:
        raise ShrinkageError(
            f"{replicate!r} has {layout.replicates:,} levels, and the limit is {MOST_REPLICATES:,} "
            "replicates. Name the column that groups whole blocks."
        )
    y, notes = np.array(table.kept(response, Role.NUMBERS)), _missing_notes(table, layout)
    if layout.environments > 1:
        notes += failure_notes(layout, y)
    centred = centred_covariates(table, covariates)
    if not as_given:
        evidence = PlotClues(layout, y, other_columns(table, [block, *used]), centred)
        if doubt := evidence.doubt():
            raise ShrinkageError(question(evidence, doubt, response))
        if evidence.may_be_samples:
            notes.append(
                "A treatment's repeats within a block are taken as separate plots. If they are samples from "
                "one plot, give --subsamples (subsamples=True)."
            )
    models = Models(layout, response, centred, check_positions(checks, layout), relationship)
    choice = choose(models, y, spatial, one_variance)
    index = table.index[layout.first_rows] if choice.sampled else table.index
    return Trial(choice, index, notes, positive_part, level)


def _is_absent_default(name: Any, default: str, data: Columns) -> bool:
    return isinstance(name, str) and name == default and default not in data


def _nothing_is_left(data: Columns, used: list[Any], related: bool) -> bool:
    """Some layout or a relationship was given, and there is no column that could be its blocks."""
    named = [name for name in used if name is not None and np.ndim(name) == 0]
    return (len(named) > 2 or related) and all(name in named for name in data.names)


def _no_block(data: Columns, used: list[Any]) -> ShrinkageError:
    named = [name for name in used if np.ndim(name) == 0]
    spare = [name for name in data.names if name not in named]
    blocks = f"--block one of {listing(spare, 10)} (block=), or " if spare else ""
    return ShrinkageError(f"There is no column 'block'. Give {blocks}--no-block (block=None).")


def _covariate_names(covariates: Any, data: Columns) -> list[Any]:
    if isinstance(covariates, str) and covariates not in data:
        return [name.strip().strip("`") for name in covariates.split("+")]
    return as_list(covariates)


def _missing_notes(table: ModelData, layout: Plots) -> list[str]:
    if not table.left_out:
        return []
    planted = table.whole(layout.names["treatment"], Role.LABELS).trimmed().levels
    lost = planted[~planted.isin(layout.labels)]
    notes = left_out_notes(table.left_out)
    return [*notes, f"No plots are left for {listing(lost)}."] if len(lost) else notes
