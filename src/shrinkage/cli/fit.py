"""`shrinkage fit`: a linear mixed model."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shrinkage.cli.inputs import File, Where, load, locate
from shrinkage.cli.output import FormatOption, Level, Output, OutputOption
from shrinkage.cli.priors import parse_priors
from shrinkage.errors import ShrinkageError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage import MixedFit


class Show(StrEnum):
    summary = "summary"
    fixef = "fixef"
    varcomp = "varcomp"
    ranef = "ranef"
    ranks = "ranks"
    fitted = "fitted"


SCALARS = ("reml", "criterion", "log_likelihood", "aic", "bic", "sigma", "n_obs", "converged", "singular")
FOR_PROGRAMS = ["prior_mean", "condsd"]  # Without these, a table of effects fits in 80 columns.
SEED = 0  # Ranks are simulated, and the same command should print the same table.


def fit(
    file: File,
    formula: Annotated[str, typer.Argument(metavar="FORMULA", help='As in lme4: "y ~ x + (1 | g)".')],
    reml: Annotated[bool, typer.Option("--reml/--ml", help="Restricted or full maximum likelihood.")] = True,
    weights: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each row's precision.")] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            "--prior",
            metavar="PRIOR",
            help='weak; or, once for each group, "g=inverse-gamma(3,1)" or "g=fixed(0.25)".',
        ),
    ] = None,
    where: Where = None,
    show: Annotated[
        Show | None, typer.Option(help="By default the summary, or ranef with --group or --term.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The grouping factor for ranef or ranks.")
    ] = None,
    term: Annotated[str | None, typer.Option(metavar="NAME", help="The slope for ranef or ranks.")] = None,
    level: Level = 0.95,
    predict: Annotated[
        str | None, typer.Option(metavar="FILE", help="Show a prediction for each row of this file.")
    ] = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Fit a linear mixed model.

    \b
    Example:
      shrinkage fit example "I(home_goals - away_goals) ~ (1|home) + (1|away)" \\
          --where "season == 2016" --show ranef --group home
    """
    from shrinkage import lmer
    from shrinkage.files import read_table
    from shrinkage.formula import parse

    show = _view(show, picked=bool(group or term), predicting=predict is not None)
    if not 0 < level < 1:
        raise ShrinkageError(f"--level must lie between 0 and 1, such as 0.95, not {level:g}.")
    if file == predict == "-":
        raise ShrinkageError("Standard input can be read only once. Give --predict a file.")
    out = Output.chosen(format, output, inputs=[file, predict])
    priors, model = parse_priors(prior or []), parse(formula)
    response = [name for name in model.columns if name == (model.response or "").strip("`")]
    numbers = [*response, *model.number_columns, *([weights] if weights else [])]
    data = load(file, where, labels=model.label_columns, numbers=numbers, wanted=model.columns)
    new = None
    if predict is not None:
        predictors = list(dict.fromkeys(name for name, _ in model.right_reads))
        new = read_table(locate(predict), labels=model.label_columns, like=data[predictors])
    result = lmer(formula, data, reml=reml, weights=weights, priors=priors)

    if new is not None:
        _show_table(out, result, "Predictions", _beside(new, prediction=result.predict(new)))
    elif show is Show.summary:
        _show_summary(out, result, formula)
    elif show is Show.fixef:
        _show_table(out, result, "Fixed effects", result.fixef())
    elif show is Show.varcomp:
        _show_table(out, result, "Variance components", result.varcomp())
    elif show is Show.fitted:
        table = _beside(data[list(model.columns)], fitted=result.fitted(), residual=result.residuals())
        _show_table(out, result, "Fitted values", table)
    else:
        _show_effects(out, result, _picked(result.random_terms, group, term), level, show is Show.ranks)


def _view(show: Show | None, picked: bool, predicting: bool) -> Show:
    """Refuse options that would otherwise be ignored."""
    if predicting and (show or picked):
        raise ShrinkageError("--predict shows only predictions. Leave out --show, --group and --term.")
    if picked and show not in (None, Show.ranef, Show.ranks):
        raise ShrinkageError("--group and --term pick random effects. Use them with --show ranef or ranks.")
    return show or (Show.ranef if picked else Show.summary)


def _picked(pairs: list[tuple[str, str]], group: str | None, term: str | None) -> list[tuple[str, str]]:
    """The (group, term) pairs that the options leave."""
    for at, (kind, name) in enumerate([("grouping factor", group), ("random term", term)]):
        known = list(dict.fromkeys(pair[at] for pair in pairs))
        if name is not None and name not in known:
            raise unknown(kind, name, known)
        pairs = [pair for pair in pairs if name in (None, pair[at])]
    return pairs


def _beside(data: "pd.DataFrame", **results: "pd.Series") -> "pd.DataFrame":
    """The rows that have results, with the results as their last columns."""
    import pandas as pd

    table = pd.DataFrame(results)
    given = data.loc[table.index].rename(columns={name: f"{name}_given" for name in results})
    return pd.concat([given, table], axis=1)


def _show_table(out: Output, result: "MixedFit", caption: str, table: "pd.DataFrame") -> None:
    from shrinkage.display.summary import Summary

    out.show(Summary("", tables={caption: table}, notes=list(result.notes)), table)


def _show_summary(out: Output, result: "MixedFit", formula: str) -> None:
    import pandas as pd

    from shrinkage.files.writing import flattened

    tables = {"fixef": result.fixef(), "varcomp": result.varcomp()}
    record: dict[str, Any] = {"formula": formula, **{name: getattr(result, name) for name in SCALARS}}
    record |= {"groups": result.groups, **tables, "notes": result.notes}
    stacked = pd.concat(
        {name: flattened(table) for name, table in tables.items() if len(table)}, names=["table"]
    )
    out.show(result.summary(), stacked.droplevel(1), record)


def _show_effects(
    out: Output, result: "MixedFit", pairs: list[tuple[str, str]], level: float, ranked: bool
) -> None:
    """One set of effects as it stands, or several under columns that tell them apart."""
    import pandas as pd

    from shrinkage.display.summary import Summary

    tables, captioned, notes = {}, {}, list(result.notes)
    for group, term in pairs:
        effects = result.ranef(group, term=term, level=level)
        table = effects.table
        if ranked:
            table = effects.ranks(rng=SEED).assign(estimate=table["estimate"])
        table = tables[group, term] = table.sort_values("estimate", ascending=False, kind="stable")
        caption = f"{'Ranks' if ranked else 'Effects'} of {group}: {term}, with {100 * level:g}% intervals"
        captioned[caption] = table.drop(columns=FOR_PROGRAMS, errors="ignore")
        notes += [note for note in effects.notes if note not in notes]
    if len(tables) > 1:
        labelled = {pair: rows.set_axis(_single_labels(rows.index)) for pair, rows in tables.items()}
        table = pd.concat(labelled, names=["group", "term", "label"])
    out.show(Summary("", tables=captioned, notes=notes), table)


def _single_labels(index: "pd.Index") -> "pd.Index":
    return index.map(lambda label: ":".join(map(str, label))) if index.nlevels > 1 else index.astype(object)
