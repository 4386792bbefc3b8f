"""The random terms that a layout calls for, besides the treatments'."""

from typing import NamedTuple

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.trials.plots import Plots, nested


class LayoutTerm(NamedTuple):
    """An effect for each combination of some roles, and each row's combination."""

    roles: tuple[str, ...]
    codes: Integers
    levels: int

    @property
    def has_treatment(self) -> bool:
        """An interaction with the environments, or the plots that were sampled."""
        return "treatment" in self.roles

    @property
    def is_line(self) -> bool:
        """The field's rows, or its columns."""
        return not self.has_treatment and self.roles[-1] in ("row", "column")

    @property
    def is_block(self) -> bool:
        """Or a replicate."""
        return not self.has_treatment and self.roles[-1] in ("block", "replicate")


def layout_terms(layout: Plots, fixed: Integers) -> list[LayoutTerm]:
    """Leaving out those that repeat the `fixed` groups, the residual or an earlier term."""
    whole = layout.environment_roles
    places = [whole, *((role,) for role in whole)] if whole else []
    wanted = [*places, *(("treatment", *roles) for roles in places)]
    wanted += [layout.replicate_roles, layout.block_roles, *_lines(layout)]
    if layout.subsamples:
        wanted.append(layout.plot_roles)
    taken, terms = [fixed, layout.treatment], []
    for roles in wanted:
        codes, levels = layout.cells(roles)
        if 1 < levels < layout.size and not any(nested(codes, old) and nested(old, codes) for old in taken):
            taken.append(codes)
            terms.append(LayoutTerm(roles, codes, levels))
    return terms


def field_roles(layout: Plots) -> tuple[str, ...]:
    """What rows and columns are numbered within: the environment, unless they start again more often."""
    lines = layout.given("row", "column")
    if len(lines) < 2:
        return layout.environment_roles
    for roles in (layout.environment_roles, layout.replicate_roles, layout.block_roles):
        if layout.cells([*roles, *lines])[1] == len(layout.first_rows):
            return roles
    row, column = (layout.names[role] for role in lines)
    raise ShrinkageError(
        f"Several rows of the data have the same {row!r} and {column!r}, even within a block. If the "
        "numbering starts again in each replicate or site, give that column as --replicate or --environment; "
        "if they are samples from one plot, give --subsamples; otherwise correct them."
    )


def _lines(layout: Plots) -> list[tuple[str, ...]]:
    """A line that runs through several replicates has an effect as a whole, and one in each of them."""
    field = field_roles(layout)
    scopes = [field, max(field, layout.replicate_roles, key=len)]
    return [(*scope, line) for line in layout.given("row", "column") for scope in scopes]
