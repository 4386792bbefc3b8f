"""What a fit learns about its columns, so that new data can be coded in the same way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core import memory
from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.formula.coding.blocks import MergedEffects, check_series, merge_effects
from shrinkage.formula.coding.contrasts import Contrast, chosen_contrasts
from shrinkage.formula.coding.design import Design, Grouping
from shrinkage.formula.coding.matrix import MatrixColumns, code_terms
from shrinkage.formula.coding.members import (
    drop_unweighted,
    find_members,
    join_repeats,
    member_codes,
    member_labels,
    member_shares,
)
from shrinkage.formula.coding.related import refuse_unrelated
from shrinkage.formula.expressions.data import ModelData, Role
from shrinkage.formula.expressions.evaluate import Evaluator
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import Formula, RandomTerms, Terms, covariate_reads, variables_of
from shrinkage.tables.groups import find_groups, match_groups, recode
from shrinkage.tables.labels import Labels


@dataclass(frozen=True, eq=False)
class Coding:
    """How a formula turned one table into columns. It holds levels and constants, and no rows.

    Attributes
    ----------
    columns : tuple of str
        The fixed columns, named as R names them.
    assign : tuple of str
        The label of each fixed column's term.
    groupings : tuple of Grouping
        The grouping factors, in the formula's order.
    notes : tuple of str
        What the user should know of how the terms were read.
    """

    columns: tuple[str, ...]
    assign: tuple[str, ...]
    groupings: tuple[Grouping, ...]
    formula: Formula
    _fixed: MatrixColumns = field(repr=False)
    _random: tuple[MergedEffects, ...] = field(repr=False)
    _levels: dict[Node, pd.Index] = field(repr=False)
    _roles: dict[str, Role] = field(repr=False)
    _learned: dict[Node, Any] = field(repr=False)
    _treatment_columns: tuple[str, ...] = field(repr=False)
    notes: tuple[str, ...] = ()

    @property
    def contrasts(self) -> dict[str, Contrast]:
        """Of each fixed factor that is not coded against its first level, by its label."""
        return {
            part.variable.label: part.contrast for term in self._fixed.terms for part in term if part.contrast
        }

    @property
    def factor_levels(self) -> dict[str, pd.Index]:
        """Of each variable that is a factor, by its label."""
        return {variable.label: levels for variable, levels in self._levels.items()}

    @property
    def known_values(self) -> dict[str, pd.Index]:
        """What a file's columns are typed by: the labels that each had, or a zero if it had numbers."""
        known = {name: pd.Index([0.0]) for name, role in self._roles.items() if role is Role.NUMBERS}
        known |= {node.value: own for node, own in self._levels.items() if node.kind == "name"}
        for terms, grouping in zip(self.formula.random, self.groupings, strict=True):
            for at, factor in enumerate([] if terms.weights else terms.factors):
                if factor.kind == "name":
                    known[factor.value] = grouping.levels.unique(at)
        return known

    def apply(
        self, data: Any, groupings: Sequence[int] | None = None, unseen: Sequence[int] = ()
    ) -> tuple[Design, Mask]:
        """Code new data as the fit's data was coded.

        Parameters
        ----------
        data : table
            Needs no response, and no column that only the other groupings use.
        groupings : sequence of int, optional
            Positions in `self.groupings`. By default, all of them.
        unseen : sequence of int
            Those of `groupings` in which every row has a new level. Their factors are not read,
            except that the members of mm() that `data` has show which places are empty.

        Returns
        -------
        design : Design
            On the rows whose covariates are complete. An unseen or missing group has code -1.
        complete : array of bool
            Which rows of `data` those are.
        """
        table = ModelData(data, self._roles)
        table.drop_missing(covariate_reads(self.formula.matrices(groupings), self.formula.offsets))
        for k in range(len(self.groupings)) if groupings is None else groupings:
            drop_unweighted(self.formula.random[k], table)
        complete = np.zeros(len(table.columns), bool)
        complete[table.rows] = True
        return self.code(Evaluator(table, self._learned), groupings, unseen), complete

    def code(
        self, evaluator: Evaluator, groupings: Sequence[int] | None = None, unseen: Sequence[int] = ()
    ) -> Design:
        """As `apply`, for a table whose incomplete rows are already dropped."""
        chosen = range(len(self.groupings)) if groupings is None else groupings
        values = _variables(self.formula.matrices(chosen), evaluator)
        for variable in values.keys() & self._levels.keys():
            values[variable] = self._known_levels(variable, values[variable], evaluator.table)
        shares = [_shares(self.formula.random[k], evaluator) for k in chosen]
        codes = [self._codes(evaluator, k, own, k in unseen) for k, own in zip(chosen, shares, strict=True)]
        return self._design(evaluator, values, codes, shares, [self._random[k] for k in chosen])

    def group_codes(self, data: Any, grouping: int) -> Integers:
        """Each new row's level of one grouping, or -1. Only that grouping's factors are read."""
        return self._match(Evaluator(ModelData(data, self._roles), self._learned), grouping)

    def group_shares(self, data: Any, grouping: int) -> Floats | None:
        """For mm(), the weights of the members that `group_codes` gives."""
        return _shares(self.formula.random[grouping], Evaluator(ModelData(data, self._roles), self._learned))

    def own_groups(self, data: Any, grouping: int) -> Integers:
        """Each row's level of one grouping, numbered among those of `data` alone. None may be missing.

        In mm(), a missing member is an empty place.
        """
        terms = self.formula.random[grouping]
        evaluator = Evaluator(ModelData(data, self._roles), self._learned)
        if not terms.weights:
            for factor in terms.factors:
                evaluator.table.require_labels(evaluator.labels(factor), factor.label)
        return _find_groups(terms, evaluator)[0]

    def _codes(self, evaluator: Evaluator, k: int, shares: Floats | None, unseen: bool) -> Integers:
        if not unseen:
            return self._match(evaluator, k)
        if shares is None:
            return np.full(len(evaluator.table), -1, np.int32)
        return np.where(shares == 0, 0, -1).astype(np.int32)

    def _match(self, evaluator: Evaluator, k: int) -> Integers:
        grouping = self.groupings[k]
        return _match_groups(self.formula.random[k], evaluator, grouping.levels, grouping.related)

    def _known_levels(self, variable: Node, labels: Labels, table: ModelData) -> Labels:
        known = self._levels[variable]
        codes = recode(labels, known, variable.label)
        if (unseen := codes < 0).any():
            raise ShrinkageError(
                f"{variable.label!r} has {listing(labels.levels[np.unique(labels.codes[unseen])], 3)} in "
                f"{table.name_rows(unseen)}, which the fit never saw. Its levels are {listing(known)}."
            )
        return Labels(codes, known)

    def _design(
        self,
        evaluator: Evaluator,
        values: dict[Node, Any],
        codes: list[Integers],
        shares: list[Floats | None],
        random: list[MergedEffects],
    ) -> Design:
        rows = len(evaluator.table)
        fixed, nonzero = len(self.columns), self._fixed.sparse_size(rows)
        width = fixed + sum(len(matrix.names) for effects in random for matrix in effects.matrices)
        memory.require(
            8.0 * width * rows if nonzero is None else 8.0 * (width - fixed) * rows + 64 * nonzero,
            f"A design of {counted(width, 'column')} and {counted(rows, 'row')}",
            "Put a factor with many levels after a bar, as in (1 | id), or use fewer terms.",
        )
        offset = np.zeros(rows) if self.formula.offsets else None
        for node in self.formula.offsets:
            offset += evaluator.variable(node, Role.NUMBERS)
        z = [_matrix(effects.matrices, values, rows, effects.kept) for effects in random]
        x = _matrix([self._fixed], values, rows) if nonzero is None else self._fixed.sparse(values, rows)
        return Design(x, offset, tuple(codes), tuple(z), tuple(shares))


def learn(
    formula: Formula,
    evaluator: Evaluator,
    contrasts: str | Mapping[Node, Any] | None = None,
    levels: Mapping[str, pd.Index] | None = None,
) -> tuple[Coding, Design]:
    """Code a table whose incomplete rows are already dropped.

    `contrasts` are for the fixed terms, and `levels` are those of the related groupings, by name.
    """
    values = _variables(formula.matrices(), evaluator)
    factor_levels = {}
    for variable, value in values.items():
        if isinstance(value, Labels):
            values[variable] = value = value.trimmed()
            factor_levels[variable] = _several(value.levels, "factor", variable.label)
    chosen = chosen_contrasts(contrasts or {}, formula.fixed.variables, factor_levels)
    fixed = code_terms(formula.fixed, values, chosen)
    groupings, random, codes, notes = [], [], [], []
    for terms in formula.random:
        related = terms.name in (levels or {})
        if levels and related:
            groups = levels[terms.name].rename(terms.name)
            row_codes = _match_groups(terms, evaluator, groups, related)
        else:
            row_codes, groups = _find_groups(terms, evaluator)
        notes += check_series(terms, values, evaluator.table)
        effects = merge_effects(terms, values)
        grouping = Grouping(
            terms.name,
            tuple(factor.label for factor in terms.factors),
            _several(groups, "grouping factor", terms.name),
            effects.columns,
            effects.blocks,
            effects.patterns,
            len(terms.weights),
            related,
        )
        groupings.append(grouping)
        random.append(effects)
        codes.append(row_codes)
    coding = Coding(
        fixed.names,
        fixed.assign,
        tuple(groupings),
        formula,
        fixed,
        tuple(random),
        factor_levels,
        evaluator.table.roles,
        evaluator.learned,
        code_terms(formula.fixed, values).names if chosen else fixed.names,
        tuple(dict.fromkeys(notes)),
    )
    shares = [_shares(terms, evaluator, own) for terms, own in zip(formula.random, codes, strict=True)]
    return coding, coding._design(evaluator, values, codes, shares, random)


def _find_groups(terms: RandomTerms, evaluator: Evaluator) -> tuple[Integers, pd.Index]:
    if not terms.weights:
        names = [factor.label for factor in terms.factors]
        return find_groups([*map(evaluator.group_labels, terms.factors)], names)
    return find_members(member_labels(terms, evaluator.table), terms.name)


def _match_groups(terms: RandomTerms, evaluator: Evaluator, levels: pd.Index, related: bool) -> Integers:
    if terms.weights:
        labels = member_labels(terms, evaluator.table)
        codes = member_codes(labels, levels)
    else:
        labels = [evaluator.labels(factor) for factor in terms.factors]
        codes = match_groups(labels, levels)
    if related:
        refuse_unrelated(labels, codes, terms.name, evaluator.table)
    return codes


def _shares(terms: RandomTerms, evaluator: Evaluator, codes: Integers | None = None) -> Floats | None:
    """`codes` tell the members apart. New data's are found afresh, since the fit's make new ones alike."""
    if not terms.weights:
        return None
    shares, columns = member_shares(terms, evaluator), evaluator.table.columns
    if codes is None and all(member.value in columns for member in terms.factors):
        codes = _find_groups(terms, evaluator)[0]
    if codes is not None:
        join_repeats(codes, shares)
    return shares


def _variables(terms: list[Terms], evaluator: Evaluator) -> dict[Node, Any]:
    values, size = {}, 0
    for variable in variables_of(terms):
        values[variable] = value = evaluator.variable(variable, Role.EITHER)
        if isinstance(value, np.ndarray) and value.ndim > 1:  # the design will need as much again
            size += value.nbytes
            memory.require(size, "A design with these bases", "Use fewer terms.")
    return values


def _several(levels: pd.Index, what: str, name: str) -> pd.Index:
    if not len(levels):
        raise ShrinkageError(f"The {what} {name!r} is empty in the rows used. Remove it from the formula.")
    if len(levels) < 2:
        raise ShrinkageError(
            f"The {what} {name!r} has only one level, {listing(levels)}, in the rows used. "
            "Remove it from the formula."
        )
    return levels


def _matrix(
    matrices: Sequence[MatrixColumns], values: dict[Node, Any], rows: int, kept: tuple[int, ...] | None = None
) -> Floats:
    out = np.zeros((sum(len(matrix.names) for matrix in matrices), rows))
    start = 0
    for matrix in matrices:
        matrix.fill(out[start:], values)
        start += len(matrix.names)
    return out if kept is None or len(kept) == len(out) else out[list(kept)]
