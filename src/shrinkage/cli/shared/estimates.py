"""The options and the output of every command whose result is `Estimates`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from shrinkage.cli.shared.inputs import Reader, columns, with_plain_labels
from shrinkage.cli.shared.output import Level, Output, check_level
from shrinkage.core.errors import ShrinkageError, listing, unknown

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage import Estimates


UnitOption = Annotated[
    list[str] | None,
    typer.Option("--unit", metavar="COLUMN", help="What to estimate; repeat it for a combination."),
]
CovariatesOption = Annotated[
    str | None,
    typer.Option(
        metavar="TERMS",
        callback=with_plain_labels,
        help='What the prior\'s mean depends on: "age + position".',
    ),
]
TopOption = Annotated[int | None, typer.Option(metavar="K", help="Show the chance of being in the top K.")]
WithinOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Shrink each unit to its own group, and the groups to the whole."),
]
GroupsOption = Annotated[bool, typer.Option("--groups", help="With --within, show the groups' estimates.")]
RankWithinOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Rank within each group of this column of the units' labels."),
]

TimeOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Years, periods or dates. Old results then fade.")
]
HalfLifeOption = Annotated[
    float | None,
    typer.Option(metavar="AGE", help="When a result counts half; in days for dates. By default, learned."),
]


@dataclass(frozen=True)
class Ahead:
    """The periods to project to, in place of the latest."""

    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --time, project every unit to this period.")
    ] = None
    project: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="With --time, project this file's units, periods and covariates."),
    ] = None

    def read(
        self, file: str, unit: list[str] | None, time: str | None, covariates: str | None, reader: Reader
    ) -> "Callable[[Any], Estimates]":
        """What to show of a fit. A slip is refused before the fit is made."""
        if self.at is None and self.project is None:
            return lambda result: result
        if time is None:
            raise ShrinkageError("--at and --project need --time, the column of years, periods or dates.")
        if self.project is None:
            return partial(self._every_unit, time)
        if self.at is not None:
            raise ShrinkageError("--project takes its periods from the file. Leave out it or --at.")
        if file == self.project == "-":
            raise ShrinkageError("Standard input can be read only once. Give --project a file.")
        request = columns([*(unit or []), time], [], terms=covariates)
        rows = Reader(encoding=reader.encoding).load(self.project, request)
        return lambda result: result.project(rows)

    def _every_unit(self, time: str, result: Any) -> "Estimates":
        from shrinkage.tables.spelling import plain

        if not result.coefficients.empty:
            raise ShrinkageError("--at cannot know that period's covariates. Give them in --project FILE.")
        rows = result.estimate.index.to_frame(index=False)
        rows[time] = plain(self.at or "")
        projected: Estimates = result.project(rows)
        return projected


@dataclass(frozen=True)
class View:
    """What to show of a result."""

    show: Annotated[
        Literal["estimates", "ranks"], typer.Option(help="Estimates, or ranks with their intervals.")
    ] = "estimates"
    best: Annotated[Literal["high", "low"] | None, typer.Option(help="Which end comes first, as rank 1.")] = (
        None
    )
    top: TopOption = None
    rank_within: RankWithinOption = None
    above: Annotated[
        float | None, typer.Option(metavar="X", help="Add the probability of a true value above X.")
    ] = None
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Show A minus B. Join a combination's parts with ':'."),
    ] = None
    level: Level = 0.95

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.compare and (self.ranked or self.best or self.above is not None):
            raise ShrinkageError(
                "--compare shows one difference. Leave out --show, --best, --above, --top and --rank-within."
            )

    @property
    def ranked(self) -> bool:
        return self.show == "ranks" or self.top is not None or bool(self.rank_within)

    def write(self, out: Output, result: "Estimates", by_label: bool = False, **details: Any) -> None:
        """`by_label` keeps the estimates in the result's order. `details` are further fields for the JSON."""
        summary = result.summary()
        record = {**details, "prior": prior_record(result.prior), "level": result.level}
        if self.compare:
            first, second = (_label(result.estimate.index, text) for text in self.compare)
            table = result.compare(first, second).to_frame().T.rename_axis("comparison")
            name, shown = "comparison", table
        else:
            name, table = "ranks" if self.ranked else "estimates", self._table(result, by_label)
            hidden = result.table.columns.difference(summary.tables[""].columns)
            shown = table.drop(columns=hidden, errors="ignore")
        tables = summary.tables
        if name != "estimates":  # further tables by unit belong with the estimates
            tables = {key: more for key, more in tables.items() if not more.index.equals(tables[""].index)}
        summary = replace(summary, tables={"": shown} | {key: tables[key] for key in tables if key})
        out.show(summary, table, record | {name: table, "summary": summary.facts, "notes": summary.notes})
        out.write_report(
            result,
            best=self.best,
            above=self.above,
            compare=(first, second) if self.compare else None,
            ranks=True if self.ranked else None,
        )

    def _table(self, result: "Estimates", by_label: bool) -> "pd.DataFrame":
        best = self.best or result.best
        if self.ranked:
            table = ranks_table(result, best, self.top, self.rank_within or None)
        elif by_label:
            table = result.table
        else:
            table = result.table.sort_values("estimate", ascending=best == "low", kind="stable")
        return table if self.above is None else table.assign(prob_above=result.prob_above(self.above))


def check_groups(groups: bool, within: list[str] | None) -> None:
    if groups and not within:
        raise ShrinkageError("--groups shows the groups that --within names. Add --within COLUMN.")


def ranks_table(result: "Estimates", best: Any, top: int | None, within: Any) -> "pd.DataFrame":
    """The ranks beside the estimates. `p_top` is shown only where --top says what it counts."""
    labels = [name for name in result.estimate.index.names if name is not None]
    for name in within if isinstance(within, list) else []:
        if name not in labels and name not in result.table:
            raise ShrinkageError(f"--rank-within {name} is no part of the units' labels. Add it to the unit.")
    ranks = result.ranks(best, top=1 if top is None else top, within=within).assign(estimate=result.estimate)
    return ranks if top else ranks.drop(columns="p_top")


def prior_record(prior: Any) -> dict[str, Any]:
    """A prior's description and, if it is a dataclass, its public fields."""
    names = [field.name for field in fields(prior) if field.name[0] != "_"] if is_dataclass(prior) else []
    return {"description": str(prior), **{name: _plain(getattr(prior, name)) for name in names}}


def _plain(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, pd.Series):
        return value.to_dict()
    return value.tolist() if hasattr(value, "tolist") else value


def _label(labels: "pd.Index", text: str) -> Hashable:
    """The unit that typed text names."""
    from shrinkage.tables.labels import spell

    spelled = [":".join(map(spell, label if labels.nlevels > 1 else [label])) for label in labels]
    found = [k for k, name in enumerate(spelled) if name == text]
    found = found or [k for k, name in enumerate(spelled) if name.casefold() == text.strip().casefold()]
    if not found:
        raise unknown("unit", text, spelled)
    if len(found) > 1:
        raise ShrinkageError(f"{text!r} could be any of {listing(labels[found])}. Give each its own label.")
    return labels[found[0]]
