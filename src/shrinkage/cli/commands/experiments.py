"""`shrinkage experiments`: the lifts of many A/B tests."""

from typing import Annotated

import typer

from shrinkage.cli.shared.estimates import View
from shrinkage.cli.shared.inputs import File, Reader, columns
from shrinkage.cli.shared.output import SavingOutput
from shrinkage.core.errors import ShrinkageError


def command(
    file: File,
    successes: Annotated[
        str, typer.Option(metavar="COLUMN", help="Counts; or a 0 or 1 for each row, with no --trials.")
    ],
    trials: Annotated[str | None, typer.Option(metavar="COLUMN", help="The number of attempts.")] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The experiment, by default test; repeat it for a combination."),
    ] = None,
    arm: Annotated[str, typer.Option(metavar="COLUMN", help="The variant within a test.")] = "arm",
    control: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="The baseline: by default an arm called control, or the arms' mean."
        ),
    ] = None,
    score: Annotated[
        str | None, typer.Option(metavar="FILE", help="Show this file's tests, judged by those of the first.")
    ] = None,
    *,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Shrink the lifts of many A/B tests, and say which arm to pick.

    \b
    Example:
      shrinkage experiments tests.csv --successes clicks --trials views --control A
    """
    from shrinkage import experiments
    from shrinkage.tables.spelling import plain

    if file == score == "-":
        raise ShrinkageError("Standard input can be read only once. Give --score a file.")
    out.check(file, score)
    tests = test or ["test"]
    request = columns([*tests, arm], [] if trials is None else [trials, successes], [successes])
    new = None if score is None else Reader(encoding=reader.encoding).load(score, request)
    label = None if control is None else plain(control)
    data = reader.stream(file, request)
    result = experiments(
        data, tests, arm, successes, trials, label, best=view.best or "high", level=view.level
    )
    view.write(out, result if new is None else result.score(new), by_label=True)
    out.keep(result)
