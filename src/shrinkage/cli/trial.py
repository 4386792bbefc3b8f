"""`shrinkage trial`: the analysis of a trial in blocks."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shrinkage.cli.estimates import AboveOption, BestOption, CompareOption, Show, ShowOption, View
from shrinkage.cli.inputs import File, Where, locate
from shrinkage.cli.messages import note
from shrinkage.cli.output import FormatOption, Level, Output, OutputOption, ReportOption
from shrinkage.errors import ShrinkageError, counted

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.designs.trial import Trial
    from shrinkage.display.summary import Summary


def trial(
    file: File,
    response: Annotated[str, typer.Option(metavar="COLUMN", help="What was measured.")] = "yield",
    treatment: Annotated[str, typer.Option(metavar="COLUMN", help="The varieties or treatments.")] = "gen",
    block: Annotated[str, typer.Option(metavar="COLUMN", help="The blocks.")] = "block",
    replicate: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Fixed replicates, with blocks nested in them.")
    ] = None,
    no_replicate: Annotated[
        bool, typer.Option("--no-replicate", help="Each block label is one block, whatever it looks like.")
    ] = False,
    where: Where = None,
    show: ShowOption = Show.estimates,
    best: BestOption = None,
    above: AboveOption = None,
    compare: CompareOption = None,
    level: Level = 0.95,
    format: FormatOption = None,
    output: OutputOption = None,
    report: ReportOption = None,
) -> None:
    """Estimate and rank the treatments of a trial in blocks.

    \b
    Example:
      shrinkage trial oats.csv --response yield --treatment gen --replicate rep
    """
    import shrinkage

    view, out = (
        View(show, best, above, compare, level),
        Output.chosen(format, output, inputs=[file], report=report),
    )
    if no_replicate and replicate is not None:
        raise ShrinkageError("--replicate and --no-replicate contradict each other. Give one of them.")
    labels = [name for name in (treatment, block, replicate) if name is not None]
    data = _load_every_column(file, where, response, labels)
    result = shrinkage.trial(
        data, response, treatment, block, False if no_replicate else replicate, level=level
    )
    view.write(DetailedOutput(out.format, out.path, _details(result), report_path=out.report_path), result)


@dataclass(frozen=True)
class DetailedOutput(Output):
    """Adds `details` to the JSON."""

    details: Mapping[str, Any]

    def show(self, summary: "Summary", data: "pd.DataFrame", record: Mapping[str, Any] | None = None) -> None:
        super().show(summary, data, {**self.details, **(record or {})})


def _details(result: "Trial") -> dict[str, Any]:
    covariance = result.means_covariance
    return {
        "design": asdict(result.design),
        "varcomp": result.varcomp(),
        "heritability": result.heritability,
        "average_sed": result.average_sed.to_dict(),
        "means_covariance": covariance._asdict() if covariance else None,
    }


def _load_every_column(file: str, where: str | None, response: str, labels: list[str]) -> "pd.DataFrame":
    """The other columns come too, as text, since any of them may be the replicates."""
    import pandas as pd

    from shrinkage.files import convert
    from shrinkage.files.reading import read_cells
    from shrinkage.formula import condition, condition_columns

    readers = dict.fromkeys(() if where is None else condition_columns(where), convert.as_found)
    readers |= dict.fromkeys(labels, convert.as_labels) | {response: convert.as_numbers}
    cells = read_cells(locate(file), list(readers))
    columns = {name: read(cells, cells.position(name)) for name, read in readers.items()}
    used = {at for name in readers for at in cells.find(name)}
    others = {name: at for name, at in cells.distinct_names().items() if at not in used}
    columns |= {name: cells.columns[at].to_pandas().set_axis(cells.index) for name, at in others.items()}
    data = pd.DataFrame(columns, cells.index)
    if where is None:
        return data
    meets = condition(where, data)
    if not meets.any():
        raise ShrinkageError(f"No row meets --where {where!r}. Check its values against the file.")
    if undecided := int(meets.isna().sum()):
        note(f"Left out {counted(undecided, 'row')} with a missing value in --where.")
    return data[meets.to_numpy(dtype=bool, na_value=False)]
