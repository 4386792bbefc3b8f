"""--format, --output and --report, for every command, and --save for those whose result can be saved."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from shrinkage.cli.shared.inputs import locate
from shrinkage.cli.shared.messages import note
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.display.summary import Summary


Format = Literal["table", "csv", "json"]

FormatOption = Annotated[
    Format | None, typer.Option("--format", help="By default, what --output's extension says, or table.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write every row to this file.")
]
Level = Annotated[float, typer.Option(metavar="P", help="The probability that intervals hold.")]

EXTENSIONS = {".csv": "csv", ".json": "json", ".txt": "table", "": "table"}
THE_REST = "For all rows, add --format csv or --output FILE."
FILE_WIDTH = 1000


def check_level(level: float) -> None:
    """Before the fit, and without the library's imports, so that a slip is refused at once."""
    if not 0 < level < 1:
        raise ShrinkageError(f"--level must lie between 0 and 1, such as 0.95, not {level:g}.")


@dataclass(frozen=True)
class Output:
    """Where a result goes, and in what form."""

    format: FormatOption = None
    output: OutputOption = None
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page of tables and charts.")
    ] = None

    @property
    def path(self) -> Path | None:
        """None for standard output."""
        return None if str(self.output) == "-" else self.output

    @property
    def form(self) -> str | None:
        """The format asked for, or else that of the file's extension."""
        return self.format or EXTENSIONS.get(self.path.suffix.lower() if self.path else "")

    def check(self, *inputs: str | None) -> None:
        """Call this before the fit, so that a long one is not lost to a mistyped name."""
        from shrinkage.tables.files.writing import check_destination

        sources = [locate(file) for file in inputs if file]
        if self.report is not None:
            _check_report(self.report, self.output, sources)
        if self.path is not None:
            check_destination(self.path, sources)
            if self.form is None:
                remedy = "End the name in .csv, .json or .txt, or give --format."
                raise ShrinkageError(f"Cannot write a {self.path.suffix} file. {remedy}")

    def show(self, summary: "Summary", data: "pd.DataFrame", record: Mapping[str, Any] | None = None) -> None:
        """Write `summary` for a reader or `data` for a program. `record` replaces `data` in JSON."""
        from shrinkage.tables.files import writing

        with progress("Writing the table"):
            if self.form == "table":
                text = self._laid_out(summary)
            else:
                text = writing.to_csv(data) if self.form == "csv" else writing.to_json(record or data)
        if self.form != "table":
            for sentence in summary.notes:
                note(sentence)
        if self.path is None:
            _print(text, for_reader=self.form == "table")
        else:
            writing.write_text(self.path, text)

    def write_report(self, result: Any, **options: Any) -> None:
        """Write the result's page, if --report asks for it."""
        if self.report is not None:
            from shrinkage.reports import report

            note(f"Wrote the report to {report(result, self.report, **options)}.")

    def _laid_out(self, summary: "Summary") -> str:
        from shrinkage.display.summary import to_text

        if self.path is None:
            return to_text(summary, rest=THE_REST) + "\n"
        return to_text(summary, width=FILE_WIDTH, max_rows=None) + "\n"


@dataclass(frozen=True)
class SavingOutput(Output):
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the result, for shrinkage predict.")
    ] = None

    def check(self, *inputs: str | None) -> None:
        from shrinkage.tables.files.writing import check_destination

        super().check(*inputs)
        if self.save is not None:
            if str(self.save) == "-":
                raise ShrinkageError("--save cannot write to standard output. Name a file.")
            check_destination(self.save, [locate(file) for file in inputs if file])
            _check_apart("--save", self.save, "--output", self.output)
            _check_apart("--save", self.save, "--report", self.report)

    def keep(self, result: Any, rows: bool = False) -> None:
        """Save the result, if --save asks for it."""
        if self.save is not None:
            from shrinkage.storage import save

            save(result, self.save, rows=rows)
            note(f"Saved the result to {self.save}.")


@dataclass(frozen=True)
class FitOutput(SavingOutput):
    """For the results that hold their rows."""

    save_rows: Annotated[
        bool, typer.Option("--save-rows", help="Keep the data's rows in the file of --save.")
    ] = False

    def __post_init__(self) -> None:
        if self.save_rows and self.save is None:
            raise ShrinkageError("--save-rows goes with --save. Add --save FILE.")


def _check_report(report: Path, output: Path | None, sources: list[Any]) -> None:
    from shrinkage.reports import check_path

    check_path(report, sources)
    _check_apart("--report", report, "--output", output)


def _check_apart(option: str, path: Path, other: str, its: Path | None) -> None:
    # Neither file need exist yet, and many disks ignore letter case.
    if its is not None and os.path.realpath(path).casefold() == os.path.realpath(its).casefold():
        raise ShrinkageError(f"{option} and {other} both name {str(path)!r}. Give each its own file.")


def _print(text: str, for_reader: bool) -> None:
    """A reader gets the terminal's encoding; a program always gets UTF-8."""
    if not for_reader and sys.stdout.isatty():
        from shrinkage.display.text import printable

        text = "\n".join(map(printable, text.split("\n")))
    try:
        sys.stdout.buffer.write(
            text.encode(sys.stdout.encoding if for_reader else "utf-8", "backslashreplace")
        )
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes once more as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise ShrinkageError(f"Cannot write the result: {error.strerror}.") from None
