"""`shrinkage update`: add new rows to a saved result, or score them by it."""

from typing import Annotated

import typer

from shrinkage.cli.commands.predict_inputs import rows_for_estimates
from shrinkage.cli.shared.estimates import View
from shrinkage.cli.shared.inputs import Reader
from shrinkage.cli.shared.messages import note
from shrinkage.cli.shared.output import Output, SavingOutput
from shrinkage.core.errors import ShrinkageError


def command(
    saved: Annotated[str, typer.Argument(metavar="SAVED", help="Saved by rates, means or experiments.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The new rows; - for standard input.")],
    score: Annotated[
        bool, typer.Option("--score", help="Show only DATA's units, under the prior as it stands.")
    ] = False,
    history: Annotated[
        bool | None,
        typer.Option("--history/--no-history", help="With --score, whether to add a unit's earlier rows."),
    ] = None,
    *,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Add new rows to a saved result, or score them by it.

    \b
    Example:
      shrinkage update clicks.shrinkage today.csv --save clicks.shrinkage
    """
    from shrinkage import load
    from shrinkage.storage.estimates.result import UpdatableEstimates, summed_columns

    out.check(data)
    Output.check(out, saved)  # Only --save may replace it.
    if score and out.save is not None:
        raise ShrinkageError("--score fits nothing, so there is nothing to keep. Leave out it or --save.")
    if history is not None and not score:
        raise ShrinkageError("--history and --no-history go with --score. An update keeps all earlier rows.")
    if not isinstance(result := load(saved), UpdatableEstimates):
        raise ShrinkageError("Only a fit of rates, means or experiments takes new rows. Fit this one again.")
    if view.level not in (View.level, result.level):
        raise ShrinkageError(f"The intervals keep the saved level, {result.level:g}. Leave out --level.")
    rows = rows_for_estimates(result, data, reader.encoding, [], [*summed_columns(result), *reader.tested])
    rows = reader.chosen(rows)
    found = result.score(rows, history) if score else result.update(rows)
    view.write(out, found, by_label=hasattr(found, "control"))
    out.keep(found)
    if not score and out.save is None:
        note(f"{saved} is unchanged. To keep the new rows, add --save.")
