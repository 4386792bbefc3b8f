"""The FILE argument and the options that choose its rows, for every command that reads a table."""

import os
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated

import typer

from shrinkage.cli.messages import note
from shrinkage.errors import ShrinkageError, counted

if TYPE_CHECKING:
    import pandas as pd

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, Excel or Parquet; - for standard input; example for three Premier League seasons.",
    ),
]
Where = Annotated[
    str | None, typer.Option(metavar="EXPR", help='Keep the rows that meet a condition: "season == 2016".')
]


def locate(file: str) -> str:
    """The word `example` means the bundled table, unless a file has that name."""
    from shrinkage.files.bundled import EXAMPLE

    return str(EXAMPLE) if file == "example" and not os.path.isfile(file) else file


def load(
    file: str,
    where: str | None,
    *,
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
    wanted: Collection[str] = (),
) -> "pd.DataFrame":
    """Read the named columns of the rows that meet `where`."""
    from shrinkage.files import read_table
    from shrinkage.formula import condition, condition_columns

    tested = () if where is None else condition_columns(where)
    data = read_table(locate(file), labels=labels, numbers=numbers, wanted=[*wanted, *tested])
    if where is None:
        return data
    meets = condition(where, data)
    kept = data[meets.to_numpy(dtype=bool, na_value=False)]
    if kept.empty:
        raise ShrinkageError(f"No row meets --where {where!r}. Check its values against the file.")
    if undecided := int(meets.isna().sum()):
        note(f"Left out {counted(undecided, 'row')} with a missing value in --where.")
    return kept
