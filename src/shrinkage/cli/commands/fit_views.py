"""What `shrinkage fit` shows of a fit."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from shrinkage.cli.shared.estimates import ranks_table
from shrinkage.cli.shared.output import Output
from shrinkage.core.errors import ShrinkageError, check_column, unknown

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage import MixedFit
    from shrinkage.mixed.inference.comparisons import GridEstimates

SCALARS = (
    "family",
    "residual",
    "reml",
    "criterion",
    "log_likelihood",
    "aic",
    "bic",
    "sigma",
    "n_obs",
    "converged",
    "singular",
    "approximate",
)
FOR_PROGRAMS = ["prior_mean", "condsd"]  # Without these, a table of effects fits in 80 columns.
SEED = 0  # The same command should print the same table, even where that is simulated.
Ranking = tuple[int | None, list[str] | None]  # --top and --rank-within


def picked(pairs: list[tuple[str, str]], group: str | None, term: str | None) -> list[tuple[str, str]]:
    """The (group, term) pairs that the options leave."""
    from shrinkage.formula import as_named

    if not pairs:
        raise ShrinkageError("The model has no random term, and so no effects. Add one, as in (1 | group).")
    group = group and as_named(group, [name for name, _ in pairs])
    for at, (kind, name) in enumerate([("grouping factor", group), ("random term", term)]):
        known = list(dict.fromkeys(pair[at] for pair in pairs))
        if name is not None and name not in known:
            raise unknown(kind, name, known)
        pairs = [pair for pair in pairs if name in (None, pair[at])]
    return pairs


def beside(data: "pd.DataFrame", **results: "pd.Series") -> "pd.DataFrame":
    """The rows that have results, with the results as their last columns."""
    import pandas as pd

    table = pd.DataFrame(results)
    given = data.loc[table.index].rename(columns={name: f"{name}_given" for name in results})
    return pd.concat([given, table], axis=1)


def show_table(
    out: Output, result: "MixedFit", caption: str, table: "pd.DataFrame", notes: Sequence[str] = ()
) -> None:
    from shrinkage.display.summary import Summary

    out.show(Summary("", tables={caption: table}, notes=[*result.notes, *notes]), table)


def show_summary(out: Output, result: "MixedFit", formula: str, level: float) -> None:
    import pandas as pd

    from shrinkage.mixed.fit import GeneralisedMixedFit
    from shrinkage.tables.files.writing import flattened

    tables = {"fixef": result.fixef(level), "varcomp": result.varcomp()}
    tables |= {part: result.fixef(level, part=part) for part in result.parts[1:]}
    if isinstance(result, GeneralisedMixedFit) and result.family == "ordinal":
        tables["thresholds"] = result.thresholds(level)
    record: dict[str, Any] = {"formula": formula, **{name: getattr(result, name) for name in SCALARS}}
    record |= {"groups": result.groups, **tables, "notes": result.notes}
    if isinstance(result, GeneralisedMixedFit):
        record["overdispersion"] = None
        with suppress(ShrinkageError):  # a 0/1 response has no such test
            record["overdispersion"] = result.overdispersion()._asdict()
    stacked = pd.concat(
        {name: flattened(table) for name, table in tables.items() if len(table)}, names=["table"]
    )
    out.show(result.summary(), stacked.droplevel(1), record)


def show_effects(
    out: Output,
    result: "MixedFit",
    pairs: list[tuple[str, str]],
    level: float,
    ranking: Ranking | None,
    prior: Any,
) -> None:
    """One set of effects as it stands, or several under columns that tell them apart."""
    import pandas as pd

    from shrinkage.display.summary import Summary

    tables, captioned, notes = {}, {}, list(result.notes)
    for group, term in pairs:
        effects = result.ranef(group, term=term, level=level, prior=prior)
        table = effects.table.sort_values("estimate", ascending=False, kind="stable")
        if ranking:
            table = ranks_table(effects, None, *ranking)
        tables[group, term] = table
        caption = f"{'Ranks' if ranking else 'Effects'} of {group}: {term}, with {100 * level:g}% intervals"
        captioned[caption] = table.drop(columns=FOR_PROGRAMS, errors="ignore")
        notes += [note for note in effects.notes if note not in notes]
        notes += [f"{effects.title}: {fact[0].lower()}{fact[1:]}." for fact in effects.shape_facts]
    if len(tables) > 1:
        labelled = {pair: rows.set_axis(_single_labels(rows.index)) for pair, rows in tables.items()}
        table = pd.concat(labelled, names=["group", "term", "label"])
    out.show(Summary("", tables=captioned, notes=notes), table)


def _single_labels(index: "pd.Index") -> "pd.Index":
    return index.map(lambda label: ":".join(map(str, label))) if index.nlevels > 1 else index.astype(object)


def show_fixef(out: Output, result: "MixedFit", level: float, part: str, method: str | None) -> None:
    caption = "Fixed effects, by Kenward and Roger's method" if method == "kenward-roger" else "Fixed effects"
    show_table(out, result, caption, result.fixef(level, part=part, method=method))


def show_test(
    out: Output, result: "MixedFit", equations: list[str], level: float, method: str | None
) -> None:
    """For programs, the joint test is the last row."""
    from dataclasses import replace

    import pandas as pd

    test = result.test(equations, level, method=method)
    joint = {"num_df": test.df, "df": test.den_df, "statistic": test.statistic, "p_value": test.p_value}
    stacked = pd.concat([test.table, pd.DataFrame(joint, pd.Index(["(joint)"], name="hypothesis"))])
    test = replace(test, notes=[*result.notes, *test.notes])
    out.show(
        test.summary(), stacked, {name: value for name, value in vars(test).items() if value is not None}
    )


def show_anova(out: Output, result: "MixedFit", kind: str, method: str | None) -> None:
    from shrinkage.mixed.inference.small_sample import ASYMPTOTIC, METHODS

    whose = "infinite" if method == ASYMPTOTIC else METHODS[method or "satterthwaite"]
    test = f"F tests, with {whose} df"
    if result.family != "gaussian":
        test = "Wald chi-squared tests"
    table = result.anova(kind, method=method)
    notes = [] if len(table) else ["The formula has no fixed term to test."]
    if "p_chi_squared" in table and not table["p_value"].equals(table["p_chi_squared"]):
        notes.append(
            "p_value allows for the number of groups, by a likelihood ratio. p_chi_squared does not."
        )
    show_table(out, result, f"Type {'II' if kind == '2' else 'III'} {test}", table, notes)


def show_confint(out: Output, result: "MixedFit", method: Any, level: float, replicates: int) -> None:
    table = result.confint(method, level, replicates, SEED)
    notes = []
    if method == "profile" and result.reml:
        notes = [
            "The estimates are by REML, and the limits from the full likelihood, as in lme4, "
            "unless those would leave out an estimate."
        ]
    show_table(
        out, result, f"{100 * level:g}% {'Wald' if method == 'wald' else method} intervals", table, notes
    )


def show_means(out: Output, result: "MixedFit", means: "GridEstimates", paired: bool) -> None:
    if paired:
        show_table(out, result, means.contrast_caption, means.contrasts, means.contrast_notes)
    else:
        show_table(out, result, means.title, means.table, means.notes)


def show_r2(out: Output, result: "MixedFit") -> None:
    import pandas as pd

    from shrinkage.display.summary import Summary

    r2, icc = result.r2(), result.icc()
    tables = {"Nakagawa's R2": r2.rename_axis("effects").to_frame(), "Intraclass correlations": icc}
    stacked = pd.concat({"r2": r2, **dict(icc.items())}, names=["measure", "of"]).to_frame("value")
    out.show(Summary("", tables=tables, notes=result.notes), stacked, {"r2": r2.to_dict(), "icc": icc})


def show_predictions(
    out: Output, result: "MixedFit", new: "pd.DataFrame", interval: Any, level: float, average: bool
) -> None:
    predicted, caption = result.predict(new, interval=interval, level=level, average=average), "Predictions"
    if interval is None:
        columns = {"prediction": predicted}
    else:
        columns = dict(predicted.rename(columns={"estimate": "prediction"}).items())
        caption = f"Predictions, with {100 * level:g}% {interval} intervals"
    if result.family == "ordinal":
        columns |= dict(result.predict(new, scale="probability", average=average).add_prefix("p_").items())
    show_table(out, result, caption, beside(new, **columns))


def show_ranked_predictions(
    out: Output, result: "MixedFit", new: "pd.DataFrame", level: float, top: int | None, within: list[str]
) -> None:
    for name in within:
        check_column(name, new.columns)
    groups = new.groupby(within, observed=True, dropna=False).ngroup() if within else None
    predictions = result.estimates(new, level=level)
    ranks = ranks_table(predictions, None, top, groups).rename(columns={"estimate": "prediction"})
    caption = f"Ranks of the predictions, with {100 * level:g}% intervals"
    show_table(out, result, caption, beside(new, **dict(ranks.items())), predictions.notes)
