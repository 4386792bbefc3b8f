"""`shrinkage trial`: the analysis of a trial, at one site or in a series."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from shrinkage.cli.shared.estimates import View
from shrinkage.cli.shared.inputs import Reader, columns
from shrinkage.cli.shared.output import SavingOutput
from shrinkage.cli.shared.relationships import read_relationships
from shrinkage.core.errors import ShrinkageError, listing

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.trials.result import Trial


def command(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A row per plot: CSV, TSV, Excel or Parquet; - for standard input."
        ),
    ],
    response: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What was measured. By default, yield.")
    ] = None,
    treatment: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The varieties or treatments. By default, gen or treatment."),
    ] = None,
    block: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The blocks. By default, block.")
    ] = None,
    replicate: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The replicates, with blocks nested in them.")
    ] = None,
    no_replicate: Annotated[
        bool, typer.Option("--no-replicate", help="Each block label is one block, whatever it looks like.")
    ] = False,
    no_block: Annotated[bool, typer.Option("--no-block", help="The trial has no blocks.")] = False,
    environment: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The sites of a series; repeat it for years and sites."),
    ] = None,
    row: Annotated[str | None, typer.Option(metavar="COLUMN", help="The field's rows.")] = None,
    column: Annotated[str | None, typer.Option(metavar="COLUMN", help="The field's columns.")] = None,
    checks: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Treatments that are not shrunk, separated by commas."),
    ] = None,
    covariates: Annotated[
        str | None, typer.Option(metavar="COLUMNS", help='What to adjust the plots for: "stand + moisture".')
    ] = None,
    relationship: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A pedigree, kinship matrix or markers. It ranks untested lines too."
        ),
    ] = None,
    no_spatial: Annotated[
        bool, typer.Option("--no-spatial", help="Fit no correlation between neighbouring plots.")
    ] = False,
    one_variance: Annotated[
        bool, typer.Option("--one-variance", help="Give all environments one residual variance.")
    ] = False,
    subsamples: Annotated[
        bool, typer.Option("--subsamples", help="A treatment's rows in one block are samples from one plot.")
    ] = False,
    as_given: Annotated[bool, typer.Option("--as-given", help="Ask nothing about the layout.")] = False,
    versus: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show every treatment against this one.")
    ] = None,
    table: Annotated[
        Literal["environments", "by-environment", "stability", "plots", "outliers"] | None,
        typer.Option(metavar="NAME", help="Show environments, by-environment, stability, plots or outliers."),
    ] = None,
    *,
    reader: Reader,
    view: View,
    out: SavingOutput,
) -> None:
    """Estimate and rank the treatments of a trial, at one site or several.

    \b
    Examples:
      shrinkage trial plan.csv --response height
      shrinkage trial oats.csv --treatment variety --replicate rep --show ranks
      shrinkage trial wheat.csv --environment year --environment site --top 10
    """
    from shrinkage import trial

    out.check(file, relationship)
    if no_replicate and replicate is not None:
        raise ShrinkageError("--replicate and --no-replicate contradict each other. Give one of them.")
    if no_block and block is not None:
        raise ShrinkageError("--block and --no-block contradict each other. Give one of them.")
    ranked = view.show == "ranks" or bool(view.rank_within)
    top = None if ranked else view.top  # alone, it shows the selection, in which checks do not compete
    own_views = sum(option is not None for option in (top, versus, table))
    if own_views + (ranked or view.compare is not None or view.above is not None) > 1:
        raise ShrinkageError(
            "--top, --versus and --table each show a table of their own. Give one of them, and without "
            "--show, --compare or --above."
        )
    places = [name for name in (replicate, row, column, *(environment or [])) if name]
    named = [name for name in (response, treatment, block, *places) if name]
    responses, blocks = [response or "yield"], [] if no_block else [block or "block"]
    treatments = [treatment] if treatment else ["gen", "treatment"]
    labels = list(dict.fromkeys([*treatments, *blocks, *places]))
    defaults = {*labels, *responses} - {*named}
    # The other columns come too, since any of them may explain the layout.
    data = reader.load_file(file, columns(labels, responses, terms=covariates), optional=defaults, rest=True)
    response, treatment = _first(responses, data, "--response"), _first(treatments, data, "--treatment")
    result = trial(
        data,
        response,
        treatment,
        None if no_block else blocks[0],
        False if no_replicate else replicate,
        environment=environment,
        row=row,
        column=column,
        checks=_check_names(checks or [], data[treatment]),
        covariates=covariates,
        relationship=None if relationship is None else read_relationships(relationship, reader.encoding),
        subsamples=subsamples,
        spatial=not no_spatial,
        one_variance=one_variance,
        as_given=as_given,
        level=view.level,
    )
    details, facts = _details(result), []
    if top is not None:
        name, shown = "selection", result.selection(top, view.best)
        details["expected_gain"] = result.expected_gain(top, view.best)
        facts.append(f"Expected gain from selecting the top {top:,}: {details['expected_gain']:+.4g}")
    elif versus is not None:
        name, shown = "versus", result.versus(versus, view.best)
        shown = shown.sort_values("difference", ascending=view.best == "low", kind="stable")
        facts.append(f"Each treatment less {versus}")
    elif table is not None:
        name = table.replace("-", "_")
        shown = getattr(result, name)()
    else:
        view.write(out, result, **details)
        out.keep(result)
        return
    summary = result.summary()
    summary = replace(summary, facts=[*summary.facts, *facts], tables={"": shown})
    out.show(summary, shown, details | {name: shown, "summary": summary.facts, "notes": summary.notes})
    out.write_report(result, best=view.best, top=top)
    out.keep(result)


def _check_names(typed: list[str], treatments: "pd.Series") -> list[str]:
    """A name may itself hold a comma."""
    known = {str(name) for name in treatments.unique()}
    return [name.strip() for text in typed for name in ([text] if text in known else text.split(","))]


def _first(names: list[str], data: "pd.DataFrame", option: str) -> str:
    for name in names:
        if name in data:
            return name
    raise ShrinkageError(
        f"There is no column {' or '.join(map(repr, names))}. "
        f"Give {option} one of {listing(data.columns, 10)}."
    )


def _details(result: "Trial") -> dict[str, Any]:
    covariance = result.means_covariance
    return {
        "design": asdict(result.design),
        "varcomp": result.varcomp(),
        "heritability": result.heritability,
        "average_sed": result.average_sed.to_dict(),
        "means_covariance": covariance._asdict() if covariance else None,
        "classical": result.classical.to_dict() if "gls" in result.average_sed else None,
    }
