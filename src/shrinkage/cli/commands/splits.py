"""`shrinkage splits`: shrunk differences between two conditions."""

from typing import TYPE_CHECKING, Annotated

import typer

from shrinkage.cli.shared.estimates import UnitOption, View
from shrinkage.cli.shared.inputs import ColumnRequest, File, Reader, columns, locate, with_plain_labels
from shrinkage.cli.shared.output import SavingOutput

if TYPE_CHECKING:
    import pandas as pd


def command(
    file: File,
    unit: UnitOption,
    split: Annotated[
        str,
        typer.Option(
            metavar="COLUMN|EXPR",
            callback=with_plain_labels,
            help='Two values, or a condition: "period >= 4".',
        ),
    ],
    value: Annotated[str, typer.Option(metavar="COLUMN", help="The outcome: 0/1, or any number.")],
    adjust: Annotated[
        str | None,
        typer.Option(
            metavar="TERMS", callback=with_plain_labels, help='What to hold equal: "distance + three".'
        ),
    ] = None,
    cluster: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="What the rows come in, such as a game.")
    ] = None,
    *,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Shrink each unit's difference between two conditions.

    \b
    Example:
      shrinkage splits example --unit home --split "season == 2016" \\
          --value home_goals
    """
    from shrinkage import splits

    out.check(file)
    labels = [*(unit or []), *(cluster or [])]
    request = columns(labels, [value], _read_by(split), adjust, "--adjust")
    data = reader.load(file, request) if cluster else _with_occasions(reader, file, request)
    result = splits(data, unit, split, value, adjust, cluster=cluster or None, level=view.level)
    view.write(out, result)
    out.keep(result)


def _with_occasions(reader: Reader, file: str, request: ColumnRequest) -> "pd.DataFrame":
    """With any columns in which `splits` looks for the games."""
    from shrinkage.empirical_bayes.splits.occasions import occasions
    from shrinkage.tables.files.batches import comes_in_batches
    from shrinkage.tables.partitions import ParquetFiles

    if not comes_in_batches(path := locate(file)):
        return reader.load_file(file, request, rest=True)
    names = occasions(ParquetFiles(path).names)
    return reader.load(file, request._replace(wanted=[*request.wanted, *names]))


def _read_by(split: str) -> tuple[str, ...]:
    from shrinkage.empirical_bayes.splits.estimates import is_condition
    from shrinkage.formula import condition_columns

    return condition_columns(split) if is_condition(split) else (split,)
