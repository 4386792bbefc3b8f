"""Stop and ask where the data show more structure than the trial was said to have.

The evidence is of three kinds: a pattern of labels that no randomisation would give, a heading such as
"site", and a response that differs between groups of plots which the model takes to be alike.
"""

import re
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.trials.least_squares import error_line, p_value
from shrinkage.trials.plots import (
    NEARLY_FULL,
    Plots,
    evenly_crossed,
    first_rows,
    nearly_full,
    nested,
    pairs_of,
    tally,
)
from shrinkage.trials.reused_labels import (
    STRAY,
    cuts,
    has_complete_blocks,
    separates_repeats,
    splits,
)

EVIDENT = 0.01  # the p-value below which repeats within a block are not independent plots
STARK = 0.001  # the same for a column that groups blocks, of which a sound trial may have several
MOST_PAIRED = 12  # columns, the coarsest, that are tried two at a time
PLACES = re.compile(
    r"(site|loc|location|env|environment|year|yr|season|county|station|farm|trial)s?[\W_]*(id|name|code|no)?",
    re.IGNORECASE,
)
PLOTS = re.compile(r"plot[\W_]*(id|no|number)?", re.IGNORECASE)


class Doubt(NamedTuple):
    """What was seen, and the columns that explain it, if any do."""

    seen: str
    columns: tuple[Any, ...] = ()


def names_a_place(name: Any) -> bool:
    return bool(PLACES.fullmatch(str(name).strip()))


def names_a_block(name: Any) -> bool:
    return str(name).strip().casefold().startswith(("rep", "block"))


def repeats(treatment: Integers, group: Integers) -> float:
    """The share of a group's treatments that it has more than once."""
    return float(np.mean(tally(treatment, group).data > 1))


class PlotClues:
    """A layout's plots, with their responses and the table's other columns. A blank is one more label."""

    def __init__(
        self, layout: Plots, y: Floats, others: dict[Any, Integers], covariates: dict[Any, Floats]
    ) -> None:
        self.layout, rows = layout, layout.first_rows
        self._x = layout.covariate_means(covariates.values())
        self.y, self.treatment, self.block = layout.plot_means(y), layout.treatment[rows], layout.block[rows]
        self.environment, self.replicate = layout.environment[rows], layout.replicate[rows]
        self._within_plots = [name for name, codes in others.items() if not nested(layout.plot, codes + 1)]
        self._others = {name: codes[rows] for name, codes in others.items() if name not in self._within_plots}
        self.merged_replicates = [
            name for name in self._within_plots if _merges_replicates(layout, others[name] + 1)
        ]
        self.repeated = bool(layout.block_roles) and repeats(self.treatment, self.block) >= 0.5

    @property
    def may_be_samples(self) -> bool:
        """Treatments repeat within blocks, and neither a map nor plot numbers show separate plots."""
        layout, cells = self.layout, pairs_of(self.block, self.treatment)
        if layout.subsamples or not (self.repeated and layout.given("block", "replicate")):
            return False
        return all(nested(cells, plots) for plots in self._plot_numbers())

    def codes(self, *names: Any) -> Integers:
        """Of a combination of columns, whether the layout uses them or not."""
        layout = self.layout
        found: Integers = np.zeros(len(self.y), np.int32)
        used = {name: layout.factors[role].codes[layout.first_rows] for role, name in layout.names.items()}
        for name in names:
            found = pairs_of(found, (self._others | used)[name] + 1)
        return found

    def doubt(self) -> Doubt | None:
        for look in (self._merged_plots, self._split_blocks, self._grouped_blocks, self._false_replicates):
            if found := look():
                return found
        if not self.may_be_samples:
            return None
        if self._plot_numbers():
            same = "row and column" if self._mapped else "plot number"
            return Doubt(f"{self._repeating}, and the repeats have the same {same}")
        if self.interaction(self.block) < EVIDENT:
            return Doubt(f"{self._repeating}, and the repeats are too alike to be separate plots")
        return None

    def interaction(self, group: Integers) -> float:
        """The p-value of the treatments' effects differing by group, within the environments."""
        factor = pairs_of(self.treatment, self.environment)
        without = error_line(self.y, [self.block, factor], self._x)
        return p_value(without, error_line(self.y, [self.block, pairs_of(factor, group)], self._x))

    def describes_plots(self, name: Any) -> bool:
        return name not in self._within_plots

    def holds_each_once(self, *names: Any) -> bool:
        """As a replicate does, where blocks divide it further or not."""
        return repeats(self.treatment, pairs_of(self.environment, self.codes(*names))) <= 2 * STRAY

    def crosses_plots(self, *names: Any) -> bool:
        """Each treatment in each block has most of these levels, as with samples or a second treatment."""
        cells = tally(pairs_of(self.block, self.treatment), self.codes(*names))
        return nearly_full(cells)

    @property
    def _repeating(self) -> str:
        names = self.layout.names
        within = names[self.layout.block_roles[-1]]
        return f"The levels of {names['treatment']!r} repeat within each level of {within!r}"

    @property
    def _mapped(self) -> bool:
        return len(self.layout.given("row", "column")) == 2

    def _plot_numbers(self) -> list[Integers]:
        """A place in the field is as good as a number."""
        found = [self.codes(name) for name in self._others if PLOTS.fullmatch(str(name).strip())]
        names = self.layout.names
        return [*found, self.codes(names["row"], names["column"])] if self._mapped else found

    def _merged_plots(self) -> Doubt | None:
        columns = tuple(filter(names_a_place, self._within_plots)) or tuple(self.merged_replicates[:1])
        return Doubt(f"The samples of a plot differ in {_both(columns)}", columns) if columns else None

    def _split_blocks(self) -> Doubt | None:
        """Columns that cut across the blocks."""
        if has_complete_blocks(self.layout):
            return None
        cutting = [name for name in self._others if cuts(self.block, self.codes(name))]
        found = [name for name in cutting if self._splits(name)]
        found.sort(key=lambda name: not names_a_block(name))
        places = tuple(name for name in cutting if names_a_place(name) and self._shares_treatments(name))
        choices = [places] if places else []
        choices += [(name,) for name in found]
        if self.repeated:
            pairs = combinations(cutting[:MOST_PAIRED], 2)
            choices += [pair for pair in pairs if self._separates(self.codes(*pair))]
        if not choices:
            return None
        whole = (names for names in choices if self._leaves_no_repeats(names))
        columns = next(whole, choices[0])
        if not self.layout.given("block", "replicate"):
            return Doubt(f"The plots seem to be grouped by {_both(columns)}", columns)
        block = self.layout.names[self.layout.block_roles[-1]]
        if self.repeated:
            return Doubt(f"{self._repeating}, and differ there in {_both(columns)}", columns)
        return Doubt(
            f"The labels of {block!r} seem to start again in each level of {_both(columns)}", columns
        )

    def _splits(self, name: Any) -> bool:
        if splits(self.treatment, self.block, self._others[name]):
            return True
        # In a small trial a field's rows can be so balanced by chance, so the response must agree.
        codes = self.codes(name)
        even = evenly_crossed(pairs_of(self.block, self.treatment), codes)
        if not (even or (self.repeated and self.crosses_plots(name) and self._leaves_no_repeats((name,)))):
            return False
        factors = [self.block, self.treatment]
        return p_value(error_line(self.y, factors), error_line(self.y, [*factors, codes])) < EVIDENT

    def _separates(self, codes: Integers) -> bool:
        return cuts(self.block, codes) and separates_repeats(self.treatment, self.block, codes)

    def _leaves_no_repeats(self, names: tuple[Any, ...]) -> bool:
        return repeats(self.treatment, pairs_of(self.block, self.codes(*names))) <= 2 * STRAY

    def _shares_treatments(self, name: Any) -> bool:
        """Unlike a line's origin, or its year of release."""
        return not nested(self.treatment, self.codes(name))

    def _grouped_blocks(self) -> Doubt | None:
        """Columns that gather whole blocks, as sites do where each has its own block labels."""
        found = []
        for name in self._others:
            codes = pairs_of(self.environment, self.codes(name))
            if not nested(self.block, codes) or nested(self.environment, codes):
                continue
            if not self._shares_treatments(name):
                continue
            if names_a_place(name):
                if tally(self.treatment, codes).max() > 1 and not nested(codes, self.block):
                    found.append(name)
            elif repeats(self.treatment, codes) >= 0.5 and self.interaction(codes) < STARK:
                found.append(name)
        columns = tuple(filter(names_a_place, found)) or tuple(found[:1])
        return (
            Doubt(f"The blocks seem to be in several trials, by {_both(columns)}", columns) if found else None
        )

    def _false_replicates(self) -> Doubt | None:
        """A replicate holds each treatment once. One that holds several may be a site, or no group at all."""
        names = self.layout.names
        if self.layout.replicates == self.layout.environments or not self.layout.random_blocks:
            return None
        if repeats(self.treatment, self.replicate) < 0.5:
            return None
        groups = [self.replicate, self.codes(names["block"])]
        if not (names_a_place(names["replicate"]) or any(self.interaction(g) < EVIDENT for g in groups)):
            return None
        seen = (
            f"Each level of {names['replicate']!r} holds the levels of {names['treatment']!r} several times"
        )
        return Doubt(f"{seen}, so it is no replicate", (names["replicate"],))


def _merges_replicates(layout: Plots, codes: Integers) -> bool:
    """Where block labels start again, a treatment's plots in two replicates can pass for one sampled plot."""
    rows = first_rows(pairs_of(layout.plot, codes))
    numbers_samples = len(rows) >= NEARLY_FULL * layout.size
    if numbers_samples or "replicate" in layout.names:
        return False
    treatment, group = layout.treatment[rows], pairs_of(layout.environment, codes)[rows]
    return repeats(treatment, group) <= 2 * STRAY and splits(treatment, layout.block[rows], group)


def _both(names: tuple[Any, ...]) -> str:
    return " and ".join(map(repr, names))
