"""`shrinkage means`: shrunk means."""

from typing import Annotated, Any, Literal

import typer

from shrinkage.cli.shared.estimates import (
    Ahead,
    CovariatesOption,
    GroupsOption,
    HalfLifeOption,
    TimeOption,
    UnitOption,
    View,
    WithinOption,
    check_groups,
)
from shrinkage.cli.shared.inputs import File, Reader, columns
from shrinkage.cli.shared.output import SavingOutput
from shrinkage.core.errors import ShrinkageError


def command(
    file: File,
    value: Annotated[str, typer.Option(metavar="COLUMN", help="The numbers to average.")],
    unit: UnitOption = None,
    within: WithinOption = None,
    groups: GroupsOption = False,
    se: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Standard errors, if each row is an estimate.")
    ] = None,
    count: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The number of values, if each row is a mean.")
    ] = None,
    sd: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Their standard deviation, with --count.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A row's variance is divided by its weight.")
    ] = None,
    covariates: CovariatesOption = None,
    toward: Annotated[str, typer.Option(metavar="mean|X", help="The prior's mean.")] = "mean",
    prior: Annotated[
        Literal["auto", "normal", "npmle"], typer.Option(help="auto learns the population's shape.")
    ] = "auto",
    transform: Annotated[
        Literal["arcsine"] | None, typer.Option(help="For proportions, with --trials.")
    ] = None,
    trials: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each proportion's trials.")] = None,
    time: TimeOption = None,
    half_life: HalfLifeOption = None,
    *,
    ahead: Ahead,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Shrink each unit's mean towards the population's.

    \b
    Example:
      shrinkage means example --value home_goals --unit home --show ranks
    """
    from shrinkage import means

    out.check(file, ahead.project)
    check_groups(groups, within)
    target = _target(toward)
    shown = ahead.read(file, unit, time, covariates, reader)
    data = reader.stream(
        file,
        columns(
            [*(unit or []), *(within or []), time], [value, se, trials, count, sd, weights], terms=covariates
        ),
    )
    result: Any = means(
        data,
        value,
        unit or None,
        se,
        within=within or None,
        count=count,
        sd=sd,
        weights=weights,
        covariates=covariates,
        toward=target,
        prior=prior,
        transform=transform,
        trials=trials,
        time=time,
        half_life=half_life,
        level=view.level,
    )
    view.write(out, result.groups if groups else shown(result))
    out.keep(result)


def _target(text: str) -> Any:
    try:
        return "mean" if text.lower() == "mean" else float(text)
    except ValueError:
        raise ShrinkageError(f"--toward must be mean or a number, such as 0, not {text!r}.") from None
