"""`shrinkage predict`: use a saved result."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from shrinkage.cli.commands import fit_views, league
from shrinkage.cli.commands import predict_inputs as inputs
from shrinkage.cli.shared.estimates import View
from shrinkage.cli.shared.games import ColumnNames, DayFirst
from shrinkage.cli.shared.inputs import Encoding
from shrinkage.cli.shared.messages import note
from shrinkage.cli.shared.output import Output, check_level
from shrinkage.core.errors import ShrinkageError, counted

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage import Estimates, MixedFit
    from shrinkage.league import LeagueFit


def command(
    saved: Annotated[str, typer.Argument(metavar="SAVED", help="A file from --save, or from sh.save.")],
    data: Annotated[
        str | None,
        typer.Argument(metavar="[DATA]", help="The rows or games to predict; - for standard input."),
    ] = None,
    interval: Annotated[
        Literal["confidence", "prediction", "none"] | None,
        typer.Option(help="For a mixed model; confidence by default."),
    ] = None,
    level: Annotated[
        float | None, typer.Option(metavar="P", help="For a mixed model's intervals; 0.95 by default.")
    ] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Average a mixed model's predictions over all groups.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of DATA to copy out, such as an id. Repeat for more."),
    ] = None,
    column: ColumnNames = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
    *,
    out: Output,
) -> None:
    """Predict from a saved result or, with no data, show it.

    \b
    Example:
      shrinkage means example --value home_goals --unit home --save goals.shrinkage
      shrinkage predict goals.shrinkage example
    """
    from shrinkage import MixedFit, load
    from shrinkage.league import LeagueFit

    out.check(saved, data)
    coverage = 0.95 if level is None else level
    check_level(coverage)
    if data is None and (interval or average or keep):
        raise ShrinkageError(
            "--interval, --average and --keep are for predictions. Name a file of rows to predict."
        )
    result, keep = load(saved), keep or []
    if not isinstance(result, MixedFit) and (interval or average or level is not None):
        raise ShrinkageError("--interval, --level and --average are only for a mixed model. Leave them out.")
    if not isinstance(result, LeagueFit) and (column or day_first is not None):
        raise ShrinkageError("--column and --day-first are only for a league. Leave them out.")

    if isinstance(result, LeagueFit):
        if data is None:
            _show_league(out, result)
        else:
            _forecast(out, result, *inputs.games(data, column, day_first, encoding, keep))
    elif isinstance(result, MixedFit):
        if data is None:
            fit_views.show_summary(out, result, result.formula, coverage)
        else:
            _predict(
                out, result, inputs.rows_for_fit(result, data, encoding, keep), interval, coverage, average
            )
    elif data is None:
        return View().write(out, result)
    else:
        _estimate(out, result, inputs.rows_for_estimates(result, data, encoding, keep))
    out.write_report(result)


def _show_league(out: Output, result: "LeagueFit") -> None:
    out.show(result.summary(), result.ratings().table if result.unknown_schedule else result.standings())


def _forecast(out: Output, result: "LeagueFit", games: "pd.DataFrame", kept: "pd.DataFrame") -> None:
    table = result.predict(games)
    for name, values in reversed(list(kept.items())):
        table.insert(0, f"{name}_given" if name in table else name, values.array)
    out.show(league.of_fixtures(out, result, "Forecasts", table, result.usual_total), table)


def _predict(
    out: Output,
    fit: "MixedFit",
    new: "pd.DataFrame",
    interval: str | None,
    coverage: float,
    average: bool,
) -> None:
    from shrinkage.storage.mixed.sums import SumsWithheld

    kind = interval or "confidence"
    try:
        fit_views.show_predictions(out, fit, new, None if kind == "none" else kind, coverage, average)
    except SumsWithheld:
        if interval:
            raise
        note("There are no intervals: this model needs --save-rows for them.")
        fit_views.show_predictions(out, fit, new, None, coverage, average)


def _estimate(out: Output, result: "Estimates", new: "pd.DataFrame") -> None:
    from shrinkage.display.summary import Summary
    from shrinkage.storage.estimates.inputs import limits_of

    predicted = result.predict(new)
    limits, notes = limits_of(result, new, predicted), []
    caption = "Predictions"
    if len(limits.columns):
        caption += f", with {100 * result.level:g}% intervals"
        if unseen := int((limits["se"].isna() & predicted.notna()).sum()):
            notes.append(f"The unit is new in {counted(unseen, 'row')}: it gets its population's mean alone.")
    table = fit_views.beside(new, prediction=predicted, **dict(limits.items()))
    out.show(Summary(result.title, tables={caption: table}, notes=notes), table)
