"""How much each unit differs between two conditions, such as clutch and ordinary play."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.display.formatting import interval_text
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.splits.conditions import Conditions, adjustment
from shrinkage.empirical_bayes.splits.differences import Differences
from shrinkage.empirical_bayes.splits.occasions import hidden_clusters, occasions
from shrinkage.empirical_bayes.units.grouping import Unit, Units, right_side, unit_columns
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.result import Estimates
from shrinkage.estimates.uncertainty import Positions
from shrinkage.formula import condition, condition_columns
from shrinkage.populations.normal import NormalModel, NormalUncertainty
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import factorize, spell
from shrinkage.tables.partitions import as_partitions

TRUTHS = {"true", "t", "yes", "y", "1"}
FALSEHOODS = {"false", "f", "no", "n", "0"}


@dataclass(frozen=True)
class SplitEffects(Normal):
    """The population of differences: `mean` is the effect that units share, and `sd` their spread."""

    mean_se: float
    mean_lower: float
    mean_upper: float
    sd_lower: float
    sd_upper: float


class SplitUncertainty(NormalUncertainty):
    """Adds the error in the adjustment, which all units share."""

    def __init__(self, model: NormalModel, shared_variance: float) -> None:
        super().__init__(model)
        self.shared_variance = shared_variance

    def mean_squared_error(self) -> Floats:
        return super().mean_squared_error() + self.shared_variance

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        for chunk in super().draws(count, rng, units):
            yield chunk + rng.normal(0, np.sqrt(self.shared_variance), (len(chunk), 1))


class SplitEstimates(Estimates):
    def summary(self) -> Summary:
        """Without the columns that would not fit in 80, and the line that would repeat the prior."""
        summary = super().summary()
        table = summary.tables[""].drop(columns=["se", "n_true", "shrinkage"])
        return replace(summary, facts=summary.facts[:-1], tables={"": table})


@one_thread()
@progress("Fitting")
def splits(
    data: Any,
    unit: Unit,
    split: str,
    value: str,
    adjust: str | None = None,
    *,
    cluster: Unit = None,
    level: float = 0.95,
) -> Estimates:
    """Shrink each unit's difference between two conditions towards the effect that all share.

    Parameters
    ----------
    data : table
        A row for each attempt, game or visit.
    unit : str or list of str
        Whose attempt or game each row is.
    split : str
        A column with two values, or a condition such as "period >= 4 & secs_left <= 120". The difference
        is true minus false; for other labels, the later in sorted order minus the earlier.
    value : str
        The outcome: 0/1, or any number.
    adjust : str, optional
        A formula's right side, such as "distance + three". Its slopes are fitted within each unit and
        condition, and their part is taken from the outcome.
    cluster : str or list of str, optional
        What the rows come in, such as a game, if those of one cluster may be alike. By default, a column with
        a name such as game, match, session or date, if it adds a tenth or more to the variance.
    level : float
        The coverage of the intervals.

    Returns
    -------
    Estimates
        The table's `q_value` is the least false discovery rate at which a unit differs from the
        population's effect. `prior` holds that effect (`mean`) and the spread (`sd`), with their intervals.
        A unit seen in one condition gets the population's effect, and no `raw` or `q_value`.
    """
    rate = 2 * tail_area(level)
    if unit is None:
        raise ShrinkageError("splits compares rows within a unit. Give unit, the column that names it.")
    clusters = unit_columns(cluster, "cluster")
    formula = None if adjust is None else right_side(adjust, "adjust")
    if formula and value in formula.columns:
        raise ShrinkageError(f"{value!r} is the outcome. Remove it from adjust.")
    if (parts := as_partitions(data)) is not None:
        tested = isinstance(split, str) and split not in parts.names and is_condition(split)
        columns = [*unit_columns(unit), *clusters, value, *(condition_columns(split) if tested else [split])]
        columns += [*(formula.columns if formula else ()), *(() if clusters else occasions(parts.names))]
        data = parts.collect([*dict.fromkeys(columns)], "splits")
    sides, contrast = _sides(Columns(data), split)
    units = Units(
        data, unit, [value], drop={f"missing {split!r}": sides < 0}, by_row=formula, labels=clusters
    )
    conditions = Conditions(units.codes, len(units), sides[units.table.rows] == 1)
    if (paired := int(conditions.paired.sum())) < 3:
        raise ShrinkageError(
            f"At least 3 units must have rows on both sides of {split!r}, and {paired} do. "
            "Choose a split that varies within units."
        )
    x, notes = np.empty((0, len(units.codes))), list(units.notes)
    if formula:
        coding, by_row = units.row_design(formula)
        x = adjustment(conditions, by_row, coding.assign) if len(by_row) else x
    differences = partial(Differences, conditions, units.values[value], x, value)
    found = differences(units.groups(clusters)[0] if clusters else None)
    if not clusters and (hidden := hidden_clusters(Columns(data), value, units.table.rows, differences)):
        clusters, found = [hidden[0]], hidden[1]
    model = NormalModel(found.raw, found.se, df=found.df)
    prior = _population(model, paired, found, level)
    q = found.q_values(prior.mean, float(model.coefficient_se[0]))
    if lonely := len(units) - paired:
        notes.append(
            f"The population's effect stands in for {counted(lonely, 'unit')} seen in one condition."
        )
    facts = [f"Adjusted for {adjust}"] if formula else []
    if clusters:
        facts.append(f"Clusters of {listing(clusters)} multiply the variance by {found.design_effect:.2f}")
    return SplitEstimates(
        units.labels,
        SplitUncertainty(model, found.shared_variance),
        prior=prior,
        title=f"Differences in {value}: {contrast}",
        predictor=ByUnit(units.matcher, model.estimate, PriorMean(prior.mean)),
        columns={
            "raw": np.where(conditions.paired, found.raw, np.nan),
            "n": conditions.n,
            "n_true": conditions.counts[1],
            "prior_mean": prior.mean,
            "shrinkage": model.shrinkage,
            "q_value": q,
        },
        level=level,
        facts=[
            *facts,
            "Population's effect: {} ({} to {})".format(
                *interval_text(prior.mean, prior.mean_lower, prior.mean_upper)
            ),
            "Spread between units: {} ({} to {})".format(
                *interval_text(prior.sd, prior.sd_lower, prior.sd_upper)
            ),
        ],
        notes=[_verdict(prior, int((q <= rate).sum()), rate), *notes],
    )


def is_condition(split: str) -> bool:
    """Whether text reads as an expression, and not as a column's name."""
    return re.search(r"[<>=!&|`]|%in%|\b(in|not)\s*[(\[]|^not ", split) is not None


def _sides(columns: Columns, split: Any) -> tuple[np.ndarray, str]:
    """Each row's side (1, 0, or -1 if missing), and words for what is subtracted from what."""
    if isinstance(split, str) and split not in columns and is_condition(split):
        return condition(split, columns).to_numpy(np.int8, na_value=-1), f"{split}, true minus false"
    labels = factorize(columns[split], split).trimmed()
    spelled = [spell(label).strip().casefold() for label in labels.levels]
    if set(spelled) <= TRUTHS | FALSEHOODS:
        return labels.spread([int(word in TRUTHS) for word in spelled], -1), f"{split}, true minus false"
    words = dict(zip(spelled, labels.levels, strict=True))
    if len(words) != 2:
        raise ShrinkageError(
            f"The split {split!r} must have two values, and has {listing(labels.levels)}. "
            f'Give a condition, as in "{split} == {listing(labels.levels[:1])}".'
        )
    as_text = isinstance(labels.levels[0], str) and not labels.ordered
    false, true = sorted(words) if as_text else words
    if false == str(split).casefold():  # a column named clutch, holding "clutch" and "normal"
        false, true = true, false
    sides = labels.spread([int(word == true) for word in spelled], -1)
    return sides, f"{split}, {spell(words[true])} minus {spell(words[false])}"


def _population(model: NormalModel, units: int, found: Differences, level: float) -> SplitEffects:
    mean, se = (
        float(model.coefficients[0]),
        float(np.sqrt(model.coefficient_se[0] ** 2 + found.shared_variance)),
    )
    half = float(-stdtrit(units - 1, tail_area(level)) * se)
    return SplitEffects(
        mean, model.sd, se, mean - half, mean + half, *model.sd_interval(found.profile_level(level))
    )


def _verdict(prior: SplitEffects, discoveries: int, rate: float) -> str:
    control = f"at a false discovery rate of {100 * rate:.3g}%"
    if discoveries:
        verb = "differs" if discoveries == 1 else "differ"
        return f"{counted(discoveries, 'unit')} {verb} from the population's effect, {control}."
    if prior.sd_lower > 0:
        return f"The units seem to differ, but none can be singled out {control}."
    return (
        "The data show no real differences between units: chance explains their raw differences, and "
        "none departs from the population's effect."
    )
