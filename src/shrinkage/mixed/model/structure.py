"""The bridge between a formula's names and the engine's numbers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import get_args

import numpy as np

from shrinkage.core.arguments import one_of
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, Unsolved, left_out_notes, listing, unknown
from shrinkage.core.memory import Shortage, require
from shrinkage.core.progress import progress
from shrinkage.core.sparse import zeros_like
from shrinkage.engine.model.combinations import Combinations, TermRows
from shrinkage.engine.model.compression import Rows
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.relationship import Relationship
from shrinkage.engine.model.residuals.weights import Independent
from shrinkage.engine.model.terms import RandomTerm
from shrinkage.engine.solve.plan import Plan, expected_work
from shrinkage.engine.solve.remainder import Method
from shrinkage.formula import INTERCEPT, Design, ModelFrame, as_named
from shrinkage.mixed.model.cells import any_of, empty_cells
from shrinkage.mixed.model.covariances import covariance_patterns, fitted_structure

MOST_VARIANCE_PARAMETERS = 500
MOST_EFFECTS = 100  # of one level; the work grows faster than their square, correlated or not


@contextmanager
def solver_advice() -> Iterator[None]:
    try:
        yield
    except Unsolved as failure:
        raise ShrinkageError(f"{failure} Use solver='exact', or fewer grouping factors.") from None


class Structure:
    """A formula on some rows: its columns by name, and the same columns as the engine holds them."""

    def __init__(
        self,
        frame: ModelFrame,
        solver: Method,
        linear: bool = True,
        compressed: Rows | None = None,
        weights: str | None = None,
        thresholds: bool = False,
        relationships: Mapping[str, Relationship] | None = None,
    ) -> None:
        """With `compressed`, the frame holds those rows in place of the data's. `weights` names a column.

        With `thresholds`, the intercept is reported as part of those.
        """
        one_of(solver, "solver", get_args(Method))
        self.frame, self.formula, self.compressed = frame, frame.coding.formula, compressed
        self.weights_column, self.relationships = weights, dict(relationships or {})
        if frame.response is None:
            raise ShrinkageError(
                "The formula has no response. Put one before the ~, as in y ~ x + (1 | group)."
            )
        self.response = frame.response
        self.groupings = frame.coding.groupings
        terms = []
        for group, grouping in enumerate(self.groupings):
            codes, z, shares = frame.design.codes[group], frame.design.z[group], frame.design.shares[group]
            if not z.any() or (shares is not None and not shares.any()):
                raise ShrinkageError(f"The random term on {grouping.name!r} is zero in every row. Remove it.")
            if len(z) > MOST_EFFECTS:
                raise ShrinkageError(
                    f"Each level of {grouping.name!r} has {len(z):,} random effects, and the limit is "
                    f"{MOST_EFFECTS}. For a factor f with many levels, write (1 | g:f), not (f | g)."
                )
            plain = codes, len(grouping.levels), z, grouping.blocks, grouping.name, grouping.columns
            relationship = self.relationships.get(grouping.name)
            terms.append(RandomTerm(*plain, shares, relationship, covariance_patterns(grouping)))
        parameters = sum(term.parameter_count for term in terms)
        if parameters > MOST_VARIANCE_PARAMETERS:
            raise ShrinkageError(
                f"The random terms have {parameters:,} variances and correlations, and the limit is "
                f"{MOST_VARIANCE_PARAMETERS}. Use || to drop the correlations, or (1 | g:f) for a factor f."
            )
        x, work = frame.design.x, expected_work(frame.design.x, terms, linear)
        require(
            work.memory,
            f"This model, with {x.shape[1]:,} rows and {len(x):,} fixed columns,",
            "Use fewer columns: a factor with many levels is better as a grouping factor.",
        )
        if compressed:
            residual = Independent(log_determinant=-compressed.log_weights)
        else:
            residual = Independent.weighted(frame.weights if linear else None)
        structure = None if frame.residual is None else fitted_structure(frame.residual, self.response)
        self.design = ConditionedDesign(x, terms, residual, compressed, structure)
        if self.design.general and solver == "iterative":
            raise ShrinkageError(
                "The iterative solver takes no mm(), relationships or residual structure. Leave out solver."
            )
        self.reported = self.design.x_kept.copy()  # the fixed columns that have a coefficient
        if thresholds:
            self.reported &= np.array(frame.coding.columns) != INTERCEPT
        try:
            with progress("Ordering the equations"):
                self.plan = Plan.of(self.design, solver, work)
        except Shortage as shortage:
            beside = "" if self.design.general else " beside those of its largest factor"
            raise shortage.worded(
                f"This model, with {self.design.layout.remaining:,} group effects{beside},",
                "Drop a grouping factor or a slope, or merge rare levels.",
            ) from None

    def require_data(self, what: str) -> None:
        """For what compressed rows can do as well as the data's own. Only a loaded fit may have neither."""

    def require_rows(self, what: str, remedy: str) -> None:
        if self.compressed is not None:
            raise ShrinkageError(
                f"{what} needs the rows, which a fit from Parquet or Dask does not keep. {remedy}"
            )

    @property
    def mean_weight(self) -> float:
        """Of the weights that compression has folded in."""
        rows = self.compressed
        return 1.0 if rows is None else float(rows.dense[0] @ rows.dense[0] / rows.counts.sum())

    @property
    def weighted_away(self) -> bool:
        """Whether compression has folded in weights, so that the unweighted columns are lost."""
        if self.compressed is None:
            return False
        return self.compressed.log_weights != 0 or not np.isclose(self.mean_weight, 1, 1e-10)

    def less_offset(self, responses: Floats) -> Floats:
        offset = self.frame.design.offset
        return responses if offset is None else responses - offset

    @property
    def fixed_columns(self) -> list[str]:
        return [name for name, kept in zip(self.frame.coding.columns, self.reported, strict=True) if kept]

    def random_columns(self, group: int) -> dict[str, int]:
        """The position of each of a grouping's columns that is not aliased."""
        return self.design.terms[self.design.place[group]].columns

    @property
    def dropped_columns(self) -> list[str]:
        dropped = [
            name for name, kept in zip(self.frame.coding.columns, self.design.x_kept, strict=True) if not kept
        ]
        for group, grouping in enumerate(self.groupings):
            dropped += [
                f"{c} | {grouping.name}" for c in grouping.columns if c not in self.random_columns(group)
            ]
        return dropped

    def find_group(self, name: str | None) -> int:
        """A grouping factor's position. The parts of a:b may come in any order."""
        names = [grouping.name for grouping in self.groupings]
        if not names:
            raise ShrinkageError(
                "The model has no random term, and so no groups. Add one, as in (1 | group)."
            )
        if name is None:
            if len(names) > 1:
                raise ShrinkageError(f"Name the grouping factor: one of {listing(names, 10)}.")
            return 0
        if (name := as_named(name, names)) in names:
            return names.index(name)
        parts = sorted(part.strip(" `") for part in str(name).replace("/", ":").split(":"))
        for group, grouping in enumerate(self.groupings):
            if sorted(grouping.factors) == parts:
                return group
        raise unknown("grouping factor", name, names)

    def find_column(self, group: int, term: str | None) -> tuple[str, int]:
        """A random column's name and position: by default the intercept, or the only one."""
        columns = self.random_columns(group)
        if term is None and len(columns) == 1:
            return next(iter(columns.items()))
        if term in (None, "1", "Intercept") and term not in columns:
            term = INTERCEPT
        if term not in columns:
            raise unknown(f"term on {self.groupings[group].name!r} named", term, list(columns))
        return str(term), columns[str(term)]

    def combinations(self, design: Design, groups: list[int]) -> Combinations:
        """The linear predictor of each row of a design that holds these groupings."""
        parts = []
        for group, codes, z, shares in zip(groups, design.codes, design.z, design.shares, strict=True):
            if relationship := self.relationships.get(self.groupings[group].name):
                # A new level is unrelated to the others, and varies as a typical one does.
                scale = np.where(codes < 0, relationship.variances.mean() ** 0.5, 1)
                codes, shares = np.atleast_2d(codes, scale if shares is None else scale * shares)
            if shares is None:
                parts.append(TermRows(group, codes, z))
            else:
                parts += [TermRows(group, own, z * share) for own, share in zip(codes, shares, strict=True)]
        return Combinations(design.x, parts)

    def level_effects(self, group: int, column: int) -> Combinations:
        """One column's effect in each level of a grouping."""
        grouping = self.groupings[group]
        z = np.zeros((len(grouping.columns), len(grouping.levels)))
        z[column] = 1
        x = zeros_like(self.frame.design.x, z.shape[1])
        return Combinations(x, [TermRows(group, np.arange(z.shape[1], dtype=np.int32), z)])

    def notes(self) -> list[str]:
        notes = left_out_notes(self.frame.left_out)
        if dropped := self.dropped_columns:
            terms = np.array(self.frame.coding.assign, str)[~np.array(self.design.x_kept, bool)].tolist()
            cells = [] if self.compressed else empty_cells(self.frame, terms)
            cause = f" No row has {any_of(cells)}." if cells else ""
            notes.append(f"Dropped {listing(dropped, 10)}, which the other columns already determine.{cause}")
        contrasts = self.frame.coding.contrasts.items()
        notes += self.frame.coding.notes
        return notes + [contrast.note(name) for name, contrast in contrasts if contrast.kind != "treatment"]
