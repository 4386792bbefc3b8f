"""`shrinkage fit`: a mixed model."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shrinkage.cli.commands import fit_inputs as inputs
from shrinkage.cli.commands import fit_studies as studies
from shrinkage.cli.commands import fit_views as views
from shrinkage.cli.commands.fit_options import (
    MEANS,
    VIEWS,
    Adjustment,
    AnovaType,
    FamilyName,
    FitView,
    IntervalKind,
    MethodName,
    PartName,
    SolverName,
    check_family,
    chosen_view,
    parse_at,
    parse_contrasts,
)
from shrinkage.cli.commands.priors import parse_priors, split_shape
from shrinkage.cli.shared.estimates import RankWithinOption, TopOption
from shrinkage.cli.shared.inputs import File, Reader, with_plain_labels
from shrinkage.cli.shared.output import FitOutput, Level, check_level
from shrinkage.core.errors import ShrinkageError

if TYPE_CHECKING:
    from shrinkage import MixedFit


def command(
    file: File,
    formula: Annotated[
        str,
        typer.Argument(metavar="FORMULA", callback=with_plain_labels, help='As in lme4: "y ~ x + (1 | g)".'),
    ],
    family: Annotated[
        FamilyName, typer.Option(case_sensitive=False, help="The response's distribution.")
    ] = "gaussian",
    link: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="log for counts and amounts; or logit, probit, cloglog."),
    ] = None,
    zero: Annotated[
        str | None,
        typer.Option(metavar="TERMS", help='What the chance of an extra zero depends on: "1", "site".'),
    ] = None,
    dispersion: Annotated[
        str | None, typer.Option(metavar="TERMS", help="What the dispersion depends on.")
    ] = None,
    residual: Annotated[
        str | None,
        typer.Option(
            metavar="STRUCTURE",
            callback=with_plain_labels,
            help='Such as "diag(site)", "ar1(week|id)", "us(visit|id)" or "ar1(row):ar1(col)".',
        ),
    ] = None,
    relationship: Annotated[
        list[str] | None,
        typer.Option(
            "--relationship",
            "--relationships",
            metavar="GROUP=FILE",
            help="A pedigree, a kinship matrix or markers that relate a group's levels. Repeatable.",
        ),
    ] = None,
    grades: Annotated[
        str | None, typer.Option(metavar="LOW,...,HIGH", help="The order of an ordinal response's labels.")
    ] = None,
    contrasts: Annotated[
        list[str] | None,
        typer.Option(metavar="[FACTOR=]KIND", help="sum, helmert, poly, or a baseline level. Repeatable."),
    ] = None,
    quadrature: Annotated[
        str | None, typer.Option(metavar="auto|N", help="Nodes for each effect; 1 is Laplace's method.")
    ] = None,
    reml: Annotated[
        bool | None,
        typer.Option("--reml/--ml", help="Restricted (the default if gaussian) or full likelihood."),
    ] = None,
    solver: Annotated[
        SolverName, typer.Option(help="iterative is approximate, for huge crossed models.")
    ] = "auto",
    weights: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each row's precision, or its trials.")
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            "--prior",
            metavar="PRIOR",
            help='weak; or, once for each group, "g=inverse-gamma(3,1)" or "g=fixed(0.25)". '
            "For ranef or ranks, auto learns the effects' shape, and normal assumes it.",
        ),
    ] = None,
    *,
    reader: Reader,
    show: Annotated[
        FitView | None, typer.Option(help="By default the summary, or what the options below imply.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The grouping factor for ranef or ranks.")
    ] = None,
    term: Annotated[str | None, typer.Option(metavar="NAME", help="The slope for ranef or ranks.")] = None,
    top: TopOption = None,
    rank_within: RankWithinOption = None,
    part: Annotated[PartName | None, typer.Option(help="For fixef; mean by default.")] = None,
    type: Annotated[AnovaType | None, typer.Option(help="For anova; 3 by default.")] = None,
    method: Annotated[
        MethodName | None,
        typer.Option(
            case_sensitive=False,
            metavar="NAME",
            help="For tests, satterthwaite (the default), kenward-roger or asymptotic. "
            "For confint, profile (the default), bootstrap or wald.",
        ),
    ] = None,
    replicates: Annotated[
        int | None,
        typer.Option(
            metavar="N", max=1_000_000, help="For the bootstrap, 1000 by default; for --simulate, 1."
        ),
    ] = None,
    factor: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Whose levels get means or contrasts. Repeatable."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Compare within its levels. Repeatable.")
    ] = None,
    at: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Hold a column here, for means. Repeatable."),
    ] = None,
    adjust: Annotated[
        Adjustment | None,
        typer.Option(case_sensitive=False, help="For contrasts; tukey by default, or dunnett with --versus."),
    ] = None,
    versus: Annotated[
        list[str] | None,
        typer.Option(metavar="LEVEL", help="Compare with this control; one for each factor."),
    ] = None,
    slope: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Show this covariate's slope in each level of --by.")
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="EQUATION", help='A linear hypothesis, such as "a + b = 0". Repeatable.'),
    ] = None,
    se: Annotated[bool, typer.Option("--se", help="Add standard errors to varcomp.")] = False,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMULA", help="Test against this nested model, by likelihood. Repeatable."),
    ] = None,
    simulate: Annotated[
        str | None, typer.Option(metavar="FILE", help="Draw responses for the rows of this file.")
    ] = None,
    assume: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=NUMBER", help="For --simulate: a coefficient, var(GROUP) or sigma. Repeatable."
        ),
    ] = None,
    level: Level = 0.95,
    predict: Annotated[
        str | None, typer.Option(metavar="FILE", help="Show a prediction for each row of this file.")
    ] = None,
    interval: Annotated[IntervalKind | None, typer.Option(help="Add intervals to --predict.")] = None,
    average: Annotated[
        bool, typer.Option("--average", help="Average predictions and means over all groups.")
    ] = False,
    out: FitOutput,
) -> None:
    """Fit a linear or generalised mixed model.

    \b
    Example:
      shrinkage fit example "I(home_goals - away_goals) ~ (1|home) + (1|away)" \\
          --where "season == 2016" --show ranef --group home
    """
    from shrinkage import glmer, lmer
    from shrinkage.formula import parse, parse_residual

    ddf, limits = (
        (method, None) if method in ("satterthwaite", "kenward-roger", "asymptotic") else (None, method)
    )
    shape, prior = split_shape(prior or [])
    options = (
        against,
        simulate,
        assume,
        se or None,
        top,
        rank_within,
        group,
        term,
        shape,
        type,
        limits,
        replicates,
        adjust,
        part,
        versus,
        slope,
        factor,
        by,
        at,
        test,
        ddf,
    )
    given = [name for name, value in zip(VIEWS, options, strict=True) if value not in (None, [])]
    ranked = show == "ranks" or top is not None or bool(rank_within)
    if predict is not None and ranked:
        if interval or average:
            raise ShrinkageError("Ranks of predictions take no --interval or --average. Leave those out.")
        show = None if show == "ranks" else show
        given = [name for name in given if name not in ("top", "rank-within")]
    show = chosen_view(show, given, predicting=predict is not None)
    if interval and predict is None:
        raise ShrinkageError("--interval is for predictions. Add --predict FILE, or use --show confint.")
    if average and predict is None and show not in MEANS:
        raise ShrinkageError("--average is for predictions and means. Add --predict FILE or --factor COLUMN.")
    if replicates is not None and method not in (None, "bootstrap"):
        raise ShrinkageError("--replicates is for the bootstrap. Use it with --method bootstrap.")
    if slope is not None and (factor or average):
        raise ShrinkageError("--slope takes no --factor or --average. Say whose slopes to compare with --by.")
    if show == "slopes" and slope is None:
        raise ShrinkageError("Say which covariate's slopes to show: --slope COLUMN.")
    if show in MEANS and not factor and slope is None:
        raise ShrinkageError(f"Say whose levels to compare: --show {show} --factor COLUMN.")
    if show == "test" and not test:
        raise ShrinkageError('Say what to test, as in --test "a + b = 0".')
    if show == "lrt" and not against:
        raise ShrinkageError("Say which model to test against: --against FORMULA.")
    if show == "simulations" and simulate is None:
        raise ShrinkageError("Say which rows to simulate: --simulate FILE.")
    check_family(
        family,
        {"link": link, "zero": zero, "dispersion": dispersion, "grades": grades, "quadrature": quadrature},
        reml,
        interval,
        residual,
    )
    check_level(level)
    rows = predict if simulate is None else simulate
    if file == rows == "-":
        option = "--predict" if simulate is None else "--simulate"
        raise ShrinkageError(f"Standard input can be read only once. Give {option} a file.")
    assumed, rivals = (
        studies.parse_assumptions(assume or []),
        [with_plain_labels(text) or "" for text in against or []],
    )
    priors, model, held = parse_priors(prior), parse(formula), parse_at(at or [])
    coding = parse_contrasts(contrasts or [])
    formulas = [model, *(parse(text) for text in (zero, dispersion) if text is not None)]
    within, others = None if residual is None else parse_residual(residual), [*map(parse, rivals)]
    files = inputs.relationship_files(relationship or [], [model, *others])
    if [file, rows, *files.values()].count("-") > 1:
        raise ShrinkageError("Standard input can be read only once. Give --relationship a file.")
    out.check(file, rows, *files.values())
    needs_rows = (
        out.save_rows
        or show in ("fitted", "lrt")
        or method == "bootstrap"
        or (show == "confint" and replicates is not None)
    )
    read = reader.load if needs_rows else reader.stream
    data: Any = read(file, inputs.model_columns([*formulas, *others], within, weights, family))
    read_by = formulas[: 1 if zero is None else 2] if simulate is None else formulas
    new = None if rows is None else inputs.new_rows(rows, reader.encoding, read_by, within, weights, data)
    related = inputs.relationships(files, reader.encoding)
    common: dict[str, Any] = {"weights": weights, "priors": priors, "solver": solver, "contrasts": coding}
    if family == "gaussian":
        fit: Callable[..., MixedFit] = partial(
            lmer, data=data, reml=reml is not False, residual=residual, **common
        )
    else:
        nodes: Any = "auto" if quadrature is None else quadrature.lower()
        common["quadrature"] = int(nodes) if nodes.isdecimal() else nodes
        common["grades"] = None if grades is None else [grade.strip() for grade in grades.split(",")]
        fit = partial(glmer, data=data, family=family, link=link, zero=zero, dispersion=dispersion, **common)
    result = fit(formula, relationships=inputs.among(related, model))

    if rivals:
        # Contrasts change no likelihood ratio, and may name a factor that a rival lacks.
        fits = [fit(own.text, contrasts=None, relationships=inputs.among(related, own)) for own in others]
        studies.show_likelihood_ratios(out, [result, *fits])
    elif new is not None and simulate is not None:
        studies.show_simulations(out, result, new, 1 if replicates is None else replicates, assumed)
    elif new is not None and ranked:
        views.show_ranked_predictions(out, result, new, level, top, rank_within or [])
    elif new is not None:
        views.show_predictions(out, result, new, interval, level, average)
    elif show == "summary":
        views.show_summary(out, result, formula, level)
    elif show == "fixef":
        views.show_fixef(out, result, level, part or "mean", ddf)
    elif show == "varcomp":
        views.show_table(out, result, "Variance components", result.varcomp(se=se))
    elif show == "fitted":
        shown = list(dict.fromkeys(model.columns + (within.columns if within else ())))
        table = views.beside(data[shown], fitted=result.fitted(), residual=result.residuals())
        views.show_table(out, result, "Fitted values", table)
    elif show == "anova":
        views.show_anova(out, result, type or "3", ddf)
    elif test:
        views.show_test(out, result, test, level, ddf)
    elif show == "confint":
        method = method or ("profile" if replicates is None else "bootstrap")
        views.show_confint(out, result, method, level, 1000 if replicates is None else replicates)
    elif slope is not None:
        slopes = result.marginal_slopes(
            slope, by, held, level, adjust or "auto", versus=versus or None, method=ddf
        )
        views.show_means(out, result, slopes, show == "contrasts")
    elif show in MEANS:
        means = result.marginal_means(
            factor or [],
            by,
            held,
            level,
            adjust or "auto",
            average=average,
            versus=versus or None,
            method=ddf,
        )
        views.show_means(out, result, means, show == "contrasts")
    elif show == "r2":
        views.show_r2(out, result)
    else:
        ranking = (top, rank_within or None) if show == "ranks" else None
        views.show_effects(out, result, views.picked(result.random_terms, group, term), level, ranking, shape)
    out.write_report(result, level=level)
    out.keep(result, out.save_rows)
