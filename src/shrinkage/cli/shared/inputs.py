"""The FILE argument and the options that choose its rows, for every command that reads a table."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from shrinkage.cli.shared.messages import note
from shrinkage.core.errors import ShrinkageError, left_out_notes

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.tables.partitions import Partitions


def with_plain_labels(expression: str | None) -> str | None:
    """Spell an expression's quoted labels as those in a file are read, so that the two can be equal."""
    if expression is None or expression.isascii():
        return expression
    from shrinkage.tables.spelling import plain

    return re.sub(r"""(`[^`]*`)|"[^"]*"|'[^']*'""", lambda match: match[1] or plain(match[0]), expression)


File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Excel, ODS or Parquet (a folder too); - for standard input; "
        "example for three Premier League seasons.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A text file's encoding, such as cp1250. By default it is detected."),
]


def locate(file: str) -> str:
    """The word `example` means the bundled table, unless a file has that name."""
    from shrinkage.tables.files.bundled import EXAMPLE

    return str(EXAMPLE) if file == "example" and not os.path.isfile(file) else file


class ColumnRequest(NamedTuple):
    """The columns to read as labels, as numbers, and as whichever they hold."""

    labels: Sequence[str]
    numbers: Sequence[str]
    wanted: Sequence[str]
    members: Sequence[Sequence[str]] = ()  # the labels that share a population


def columns(
    labels: Sequence[str | None] | None,
    numbers: Sequence[str | None],
    wanted: Sequence[str] = (),
    terms: str | None = None,
    option: str = "--covariates",
) -> ColumnRequest:
    """Ask for the columns that options name, if given, and for those of the fixed `terms` in `option`."""
    labels, numbers = labels or [], list(numbers)
    if terms is not None:
        from shrinkage.empirical_bayes.units.grouping import right_side

        formula = right_side(terms, option)
        labels = [*labels, *formula.label_columns]
        numbers += formula.number_columns
        wanted = [*wanted, *formula.columns]
    return ColumnRequest(_given(labels), _given(numbers), wanted)


def _given(names: Sequence[str | None]) -> list[str]:
    return [name for name in names if name is not None]


@dataclass(frozen=True)
class Reader:
    """Reads the requested columns of the rows that meet --where."""

    where: Annotated[
        str | None,
        typer.Option(
            metavar="EXPR",
            callback=with_plain_labels,
            help='Keep the rows that meet a condition: "season == 2016".',
        ),
    ] = None
    encoding: Encoding = None

    def load(self, file: str, request: ColumnRequest) -> "pd.DataFrame":
        from shrinkage.tables.partitions import Partitions

        data = self.stream(file, request)
        return data.collect(data.names, "This result") if isinstance(data, Partitions) else data

    def stream(self, file: str, request: ColumnRequest) -> "pd.DataFrame | Partitions":
        """As `load`, but a folder or a large Parquet file stays on disk."""
        from shrinkage.tables.files.batches import Batches, comes_in_batches
        from shrinkage.tables.partitions import Chosen

        path, where, tested = locate(file), self.where, self.tested
        if not comes_in_batches(path):
            return self.load_file(file, request)
        parts = Batches(path, request.labels, request.numbers, [*request.wanted, *tested])
        if where is None:
            return parts
        _report(where, parts.reduce(tested, partial(_tally, where), partial(reduce, add)))
        return Chosen(parts, tested, partial(_kept, where))

    def load_file(self, file: str, request: ColumnRequest, **options: Any) -> "pd.DataFrame":
        """As `load`, for one file, with further options of `read_table`."""
        from shrinkage.tables.files import read_table

        request = request._replace(wanted=[*request.wanted, *self.tested])
        data = read_table(locate(file), encoding=self.encoding, **request._asdict(), **options)
        return self.chosen(data)

    @property
    def tested(self) -> tuple[str, ...]:
        """The columns that --where reads."""
        from shrinkage.formula import condition_columns

        return () if self.where is None else condition_columns(self.where)

    def chosen(self, data: "pd.DataFrame") -> "pd.DataFrame":
        return data if self.where is None else rows_where(self.where, data)


def rows_where(where: str, data: "pd.DataFrame") -> "pd.DataFrame":
    """The rows that meet the condition. There must be some."""
    _report(where, _tally(where, data))
    return _kept(where, data)


def _answers(where: str, data: "pd.DataFrame") -> Any:
    """For each row 0 if it fails the condition, 1 if it meets it, and 2 if a value is missing."""
    from shrinkage.formula import condition

    return condition(where, data).to_numpy("int8", na_value=2)


def _kept(where: str, data: "pd.DataFrame") -> "pd.DataFrame":
    return data[_answers(where, data) == 1]


def _tally(where: str, data: "pd.DataFrame") -> Any:
    import numpy as np

    return np.bincount(_answers(where, data), minlength=3)


def _report(where: str, tally: Any) -> None:
    _, met, undecided = tally
    if not met:
        raise ShrinkageError(f"No row meets --where {where!r}. Check its values against the file.")
    if undecided:
        note(*left_out_notes({"a missing value in --where": undecided}))
