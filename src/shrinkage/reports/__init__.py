"""A result as one page to share. Each module here says what one kind of result puts on it."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

from shrinkage.core.errors import ShrinkageError, unknown
from shrinkage.core.progress import progress
from shrinkage.display.page import Page
from shrinkage.tables.files.writing import check_destination, write_text


@progress("Writing the report")
def report(result: Any, path: str | os.PathLike[str], *, title: str | None = None, **options: Any) -> Path:
    """Write a result as one HTML page of tables and charts, which needs no network and runs no script.

    Parameters
    ----------
    result : Estimates, MixedFit, LeagueFit or Backtest
    path : path ending in .html
        Written whole or not at all. A file that is already there is replaced.
    title : str, optional
        In place of the page's own.
    **options
        For `Estimates`: `best`, `above`, `compare` (two labels) and `ranks`, and for a trial `top`.
        For a mixed model: `level`. For a league: `level`, and the options of `standings`.

    Returns
    -------
    Path
        The file written.
    """
    if not isinstance(path, str | os.PathLike):
        raise ShrinkageError(f"path must name a file, such as 'report.html', not a {type(path).__name__}.")
    path, build = Path(os.path.expanduser(path)), _builder(result)
    check_path(path)
    known = [*list(signature(build).parameters)[1:], "title"]
    for name in options.keys() - set(known):
        raise unknown("report option", name, known)
    page = build(result, **options)
    write_text(path, (page if title is None else replace(page, title=str(title))).html())
    return path


def check_path(path: Path, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Insisting on the extension keeps a slip of the hand from replacing a data file with a page."""
    check_destination(path, inputs)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ShrinkageError(f"A report is a web page, so end its name in .html, unlike {str(path)!r}.")


def _builder(result: Any) -> Callable[..., Page]:
    """Each import waits until it is needed, so that a page of rates does not load the league models."""
    from shrinkage.reports import estimates

    if type(result).__module__.startswith("shrinkage.trials."):
        from shrinkage.reports import trial

        return trial.page
    if isinstance(result, estimates.Estimates):
        return estimates.page
    from shrinkage.reports import mixed

    if isinstance(result, mixed.MixedFit):
        return mixed.page
    from shrinkage.reports import backtest, league

    if isinstance(result, league.LeagueFit):
        return league.page
    if isinstance(result, backtest.Backtest):
        return backtest.page
    raise ShrinkageError(
        f"There is no report for a {type(result).__name__}. Give the result of rates, means, consistency, "
        "splits, trial, lmer, glmer, league.fit or league.backtest."
    )
