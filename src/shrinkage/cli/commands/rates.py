"""`shrinkage rates`: shrunk proportions and event rates."""

import re
from typing import Annotated, Any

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

PRIORS = 'beta, gamma, npmle, "beta(79,225)" or "gamma(2,100)"'


def command(
    file: File,
    successes: Annotated[
        str, typer.Option(metavar="COLUMN", help="Counts; or a 0 or 1 for each row, with no --trials.")
    ],
    trials: Annotated[str | None, typer.Option(metavar="COLUMN", help="The number of attempts.")] = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The time or area over which events were counted.")
    ] = None,
    unit: UnitOption = None,
    within: WithinOption = None,
    groups: GroupsOption = False,
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many times a row counts.")
    ] = None,
    covariates: CovariatesOption = None,
    trend: Annotated[bool, typer.Option("--trend", help="Let the prior's mean follow log(trials).")] = False,
    prior: Annotated[
        str,
        typer.Option("--prior", metavar="PRIOR", help=f"auto learns the population's shape. Or {PRIORS}."),
    ] = "auto",
    min_trials: Annotated[
        float | None, typer.Option(metavar="N", help="Fit the prior to the raw rates of units this large.")
    ] = None,
    time: TimeOption = None,
    half_life: HalfLifeOption = None,
    *,
    ahead: Ahead,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Shrink proportions, or counts over an exposure.

    \b
    Example:
      shrinkage rates batting.csv --successes H --trials AB --unit name
    """
    from shrinkage import rates

    out.check(file, ahead.project)
    check_groups(groups, within)
    chosen = _parse_prior(prior, exposure is not None)
    numbers = [trials, exposure, weights]
    if trials is not None or exposure is not None:  # alone, the outcome may be spelled true and false
        numbers.append(successes)
    shown = ahead.read(file, unit, time, covariates, reader)
    data = reader.stream(
        file, columns([*(unit or []), *(within or []), time], numbers, [successes], covariates)
    )
    options: dict[str, Any] = {
        "exposure": exposure,
        "within": within or None,
        "weights": weights,
        "min_trials": min_trials,
        "time": time,
        "half_life": half_life,
        "level": view.level,
    }
    result: Any = rates(data, successes, trials, unit or None, covariates, trend, chosen, **options)
    view.write(out, result.groups if groups else shown(result))
    out.keep(result)


def _parse_prior(text: str, poisson: bool) -> Any:
    from shrinkage.estimates.distributions import Beta, Gamma

    typed = text.strip().lower()
    if typed in ("auto", "beta", "gamma", "npmle"):
        return typed
    match = re.fullmatch(r"(beta|gamma)?\s*\(?([^,()]+),([^,()]+)\)?", typed)
    try:
        first, second = map(float, match.groups()[1:] if match else ())
    except ValueError:
        raise ShrinkageError(f"Cannot read --prior {text!r}. Write auto, {PRIORS}.") from None
    if typed.startswith("gamma") or (poisson and "beta" not in typed):
        return Gamma(first, second)
    return Beta(first, second)
