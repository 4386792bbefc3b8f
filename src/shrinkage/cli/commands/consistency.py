"""`shrinkage consistency`: how steady each unit is."""

from typing import Annotated

import typer

from shrinkage.cli.shared.estimates import UnitOption, View
from shrinkage.cli.shared.inputs import File, Reader, columns
from shrinkage.cli.shared.output import SavingOutput


def command(
    file: File,
    unit: UnitOption,
    value: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each game's measurement or count.")
    ] = None,
    successes: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For a rate, with --trials.")
    ] = None,
    trials: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each game's attempts.")] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="X", help="Add the games needed to know the mean within X.")
    ] = None,
    *,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Estimate how steady each unit is from game to game.

    \b
    Example:
      shrinkage consistency example --unit home --value home_goals --margin 0.25
    """
    from shrinkage import consistency

    out.check(file)
    data = reader.load(file, columns(unit, [value, successes, trials]))
    result = consistency(
        data, unit, value, successes=successes, trials=trials, margin=margin, level=view.level
    )
    view.write(out, result)
    out.keep(result)
