"""Which treatment, block, replicate and environment each plot has, and what kind of design that makes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.formula import ModelData, Role
from shrinkage.tables.labels import Labels, cross
from shrinkage.trials.field_lines import line_places

Kind = Literal["RCBD", "BIBD", "complete", "incomplete", "unbalanced", "unblocked"]

NEARLY_FULL = 0.7  # of the treatments, which leaves room for missing plots
NAMES = {
    "RCBD": "RCBD",
    "BIBD": "BIBD",
    "complete": "Complete blocks with repeated plots",
    "incomplete": "Incomplete blocks",
    "unbalanced": "Unbalanced blocks",
    "unblocked": "No blocks",
}


@dataclass(frozen=True)
class BlockDesign:
    """A trial's layout, on the plots that have a response.

    Attributes
    ----------
    kind : str
        "RCBD"; "BIBD"; "complete" for every treatment equally often in every block; "incomplete" for
        other equally replicated treatments, at most once in a block; "unblocked" with neither blocks nor
        replicates; otherwise "unbalanced".
    treatments, blocks, replicates, plots, environments : int
        In the whole trial. Without a replicate column, each environment is one replicate.
    block_size, replication, concurrence : int or None
        k, r and lambda, where each is the same throughout.
    """

    kind: Kind
    treatments: int
    blocks: int
    replicates: int
    plots: int
    block_size: int | None
    replication: int | None
    concurrence: int | None
    environments: int = 1

    @property
    def complete(self) -> bool:
        return self.kind in ("RCBD", "complete")

    def __str__(self) -> str:
        text = NAMES[self.kind]
        if self.kind == "BIBD":
            text += f" with k = {self.block_size}, r = {self.replication}, lambda = {self.concurrence}"
        text += f": {counted(self.plots, 'plot')}"
        if self.kind != "unblocked":
            text += f" in {counted(self.blocks, 'block')}"
        if self.replicates > self.environments:
            text += f", {counted(self.replicates, 'replicate')}"
        if self.environments > 1:
            text += f", {counted(self.environments, 'environment')}"
        return text


class Plots:
    """The rows of a table that are left, as plots or as samples from plots.

    `treatment`, `environment`, `replicate`, `block` and `plot` are each row's codes. They run through the
    whole trial, so a label that recurs in another environment or replicate is another block.
    """

    def __init__(self, names: dict[str, Any], factors: dict[str, Labels], subsamples: bool = False) -> None:
        """`names` and `factors` are the column and the labels of each role."""
        self.names, self.factors, self.subsamples = names, factors, subsamples
        self.environment_roles = tuple(role for role in names if role.startswith("environment"))
        self.labels: pd.Index = factors["treatment"].levels.rename(names["treatment"])
        self.treatment: Integers = factors["treatment"].codes
        self.size = len(self.treatment)
        self.replicate_roles = self.given(*self.environment_roles, "replicate")
        self.block_roles = self.given(*self.replicate_roles, "block")
        self.plot_roles = self.given("treatment", *self.block_roles, "row", "column")
        self.environment, self.environments = self.cells(self.environment_roles)
        self.replicate, self.replicates = self.cells(self.replicate_roles)
        self.block, self.blocks = self.cells(self.block_roles)
        self.plot = self.cells(self.plot_roles)[0] if subsamples else np.arange(self.size, dtype=np.int32)
        self.first_rows = first_rows(self.plot)
        self.counts = np.bincount(self.treatment[self.first_rows])

    @classmethod
    def read(
        cls,
        table: ModelData,
        treatment: Any,
        block: Any,
        replicate: Any = None,
        *,
        environment: Sequence[Any] = (),
        row: Any = None,
        column: Any = None,
        subsamples: bool = False,
        related: bool = False,
    ) -> "Plots":
        names = {"treatment": treatment, "block": block, "replicate": replicate, "row": row, "column": column}
        names |= {f"environment{k + 1}": name for k, name in enumerate(environment)}
        names = {role: name for role, name in names.items() if name is not None}
        factors = {role: table.kept(name, Role.LABELS).trimmed() for role, name in names.items()}
        layout = cls(names, factors, subsamples)
        layout._check(related)
        return layout

    def whole_plots(self) -> "Plots":
        """With one row for all the samples of a plot, in the order of `plot_means`."""
        other = Plots(self.names, {role: own.take(self.first_rows) for role, own in self.factors.items()})
        other.places = self.places
        return other

    @cached_property
    def places(self) -> dict[str, Floats]:
        """Of the levels of the rows and the columns, where their order is known."""
        found = {role: line_places(self.factors[role]) for role in self.given("row", "column")}
        return {role: places for role, places in found.items() if places is not None}

    def given(self, *roles: str) -> tuple[str, ...]:
        """Those of the roles that have a column."""
        return tuple(role for role in roles if role in self.names)

    def cells(self, roles: Iterable[str]) -> tuple[Integers, int]:
        """Each row's combination of these factors, and how many there are."""
        factors = [self.factors[role] for role in roles]
        if not factors:
            return np.zeros(self.size, np.int32), 1
        return cross([factor.codes for factor in factors], [len(factor.levels) for factor in factors])

    def labels_of(self, role: str, rows: Integers) -> pd.Index:
        factor = self.factors[role]
        return factor.levels[factor.codes[rows]].rename(self.names[role])

    def plot_means(self, values: Floats) -> Floats:
        return np.bincount(self.plot, values) / np.bincount(self.plot)

    def covariate_means(self, covariates: Iterable[Floats]) -> Floats:
        """(plots, covariates), on a common scale."""
        columns = [self.plot_means(x / x.std()) for x in covariates]
        return np.reshape(columns, (len(columns), len(self.first_rows))).T

    def environment_means(self, values: Floats) -> Floats:
        return np.bincount(self.environment, values) / np.bincount(self.environment)

    @cached_property
    def environment_labels(self) -> pd.Index:
        parts = [self.labels_of(role, first_rows(self.environment)) for role in self.environment_roles]
        return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)

    def _check(self, related: bool) -> None:
        treatment, block = self.names["treatment"], self.names.get("block")
        if len(self.labels) < 2:
            raise ShrinkageError(f"{treatment!r} has only {listing(self.labels)}. A trial needs two or more.")
        if self.counts.max() == 1 and not related:
            remedy = "Some treatments must be repeated, or their relationship given."
            if self.subsamples and block is None:
                remedy = "With subsamples, give the column that numbers each treatment's plots as the block."
            raise ShrinkageError(
                f"Each level of {treatment!r} has one plot, so its effect cannot be told from the plot's "
                f"error. {remedy}"
            )
        inner = self.names[self.block_roles[-1]] if self.block_roles else None
        if self.blocks == len(self.first_rows):
            raise ShrinkageError(f"Each level of {inner!r} has one plot. Name the column that groups plots.")
        if self.incidence.nnz == self.blocks:
            raise ShrinkageError(
                f"Each level of {inner!r} holds one level of {treatment!r}, so no block compares two "
                "treatments. Name the column that groups different treatments."
            )

    @property
    def random_blocks(self) -> bool:
        """Blocks that coincide with the fixed replicates have no variance of their own."""
        return self.blocks > self.replicates

    @cached_property
    def incidence(self) -> Any:
        """The number of plots of each treatment in each block."""
        return tally(self.treatment[self.first_rows], self.block[self.first_rows])

    @cached_property
    def design(self) -> BlockDesign:
        t, plots = len(self.labels), self.incidence.data
        k, r = _common(np.bincount(self.block[self.first_rows])), _common(self.counts)
        kind: Kind = "incomplete" if plots.max() == 1 and r else "unbalanced"
        concurrence = None
        if not self.given("block", "replicate"):
            kind = "unblocked"
        elif len(plots) == t * self.blocks and _common(plots):
            kind, concurrence = ("RCBD", r) if plots[0] == 1 else ("complete", None)
        elif kind == "incomplete" and k and r and r * (k - 1) % (t - 1) == 0 and self.blocks >= t:
            pairs = sparse.triu(self.incidence @ self.incidence.T, 1).data
            if len(pairs) == t * (t - 1) // 2 and (concurrence := _common(pairs)):
                kind = "BIBD"
        sizes = t, self.blocks, self.replicates, len(self.first_rows)
        return BlockDesign(kind, *sizes, k, r, concurrence, self.environments)

    @property
    def balanced(self) -> bool:
        """Whether the raw means are unbiased, with a covariance of the form a I + b J."""
        return (self.design.complete or self.design.kind == "BIBD") and evenly_crossed(
            self.treatment, self.replicate
        )

    def check_comparable(self) -> None:
        """Refuse a layout in which fixed treatments cannot all be compared within blocks."""
        from scipy.sparse.csgraph import connected_components

        t = len(self.labels)
        graph = sparse.bmat([[None, self.incidence], [self.incidence.T, None]])
        count, group = connected_components(graph, directed=False)
        if count > 1:
            groups = [f"({listing(self.labels[group[:t] == g], 4)})" for g in pd.unique(group[:t])[:4]]
            more = " and more" if count > 4 else ""
            raise ShrinkageError(
                f"There is no GLS estimate, because {self.names['treatment']!r} falls into {count:,} groups "
                f"that share no block: {', '.join(groups)}{more}. Link them with a "
                "common treatment, or analyse each by itself."
            )
        if len(self.first_rows) < t + self.blocks:
            raise ShrinkageError(
                f"There is no GLS estimate, because {self.names['treatment']!r} and the blocks "
                "leave no degrees of freedom for error. Repeat more of the treatments."
            )


def read_plots(
    data: Any,
    treatment: Any,
    block: Any,
    replicate: Any,
    response: Any = None,
    others: Sequence[tuple[str, Any]] = (),
) -> ModelData:
    """The rows that have every one of these columns. `others` are pairs of a role and a column."""
    table = ModelData(data)
    pairs = [("response", response), ("treatment", treatment), ("block", block), ("replicate", replicate)]
    roles = [(role, name) for role, name in [*pairs, *others] if name is not None or role == "treatment"]
    seen: dict[Hashable, str] = {}
    for role, name in roles:
        table.columns[name]  # refuses an array given in place of a name
        if name in seen and not (seen[name] == "block" and role != "covariate"):
            raise ShrinkageError(
                f"{name!r} is given as both {seen[name]} and {role}. Name a column for each."
            )
        seen[name] = role
    readings = {"response": Role.NUMBERS, "covariate": Role.EITHER}
    table.drop_missing((name, readings.get(role, Role.LABELS)) for role, name in roles)
    if not len(table):
        raise ShrinkageError(
            f"No rows are left after leaving out {left_out(table)}."
            if table.left_out
            else "The data has no rows."
        )
    return table


def left_out(table: ModelData) -> str:
    return ", ".join(f"{counted(count, 'row')} with {reason}" for reason, count in table.left_out.items())


def tally(rows: Integers, columns: Integers) -> Any:
    """A sparse table of how often each pair of codes occurs."""
    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)))


def nearly_full(cells: Any) -> bool:
    """Whether most pairs in a `tally` occur."""
    return bool(cells.nnz >= NEARLY_FULL * np.prod(cells.shape))


def pairs_of(first: Integers, second: Integers) -> Integers:
    """Codes for the combinations of two factors."""
    return cross([first, second], [int(first.max()) + 1, int(second.max()) + 1])[0]


def nested(inner: Integers, outer: Integers) -> bool:
    """Whether each level of `inner` lies within one level of `outer`."""
    return bool(tally(inner, outer).nnz == np.count_nonzero(np.bincount(inner)))


def evenly_crossed(first: Integers, second: Integers) -> bool:
    """Whether every pair of levels occurs equally often."""
    cells = tally(first, second)
    return bool(cells.nnz == np.prod(cells.shape) and _common(cells.data))


def first_rows(codes: Integers) -> Integers:
    return np.unique(codes, return_index=True)[1]


def _common(counts: NDArray[Any]) -> int | None:
    return int(counts.min()) if counts.min() == counts.max() else None
