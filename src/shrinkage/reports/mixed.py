"""The page of a mixed model."""

from contextlib import suppress

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.display import charts
from shrinkage.display.formatting import label_text
from shrinkage.display.page import Page, Section, table
from shrinkage.mixed import MixedFit
from shrinkage.mixed.inference.overdispersion import OVERDISPERSION
from shrinkage.mixed.inference.parts import CAPTIONS
from shrinkage.mixed.inference.residuals import against_fitted, varying_effects

MOST_CHARTS = 12
FEWEST_LEVELS = 5  # whose effects have a shape to look at
LEADING_LEVELS = 5
TERM = {"term": "Term"}
INFLUENCE_HEADINGS = {
    "cooks_distance": "Cook's distance",
    "term": "Moves most",
    "largest_shift": "By, in std. errors",
    "influential": "Flag",
}
PART_KEYS = {
    "dispersion": "The higher this is, the less a row varies about its expected value.",
    "zero": "The higher this is, the more often a row is zero whatever its expected count.",
}


def page(fit: MixedFit, level: float = 0.95) -> Page:
    summary, fixed = fit.summary(), fit.fixef(level)
    scale = "" if fit.family == "gaussian" else " Effects are on the scale of the link."
    sections, notes = [], list(summary.notes)
    if len(fixed):
        shown = fixed[[*summary.tables["Fixed effects"].columns, "lower", "upper"]]
        key = f"What all groups share. Lower and upper bound the {100 * level:g}% interval.{scale}"
        sections.append(Section("Fixed effects", key, table(shown, TERM)))
    if "Thresholds" in summary.tables:
        key = "Where each grade gives way to the next, on the scale of the link."
        sections.append(Section("Thresholds", key, table(summary.tables["Thresholds"])))
    for part, caption in CAPTIONS.items():
        if caption in summary.tables:
            shown = fit.fixef(level, part=part).drop(columns="df")
            sections.append(Section(caption, PART_KEYS[part], table(shown, TERM)))
    if "Variance components" in summary.tables:
        variances = fit.varcomp()
        headings = {
            name: name.replace("corr_", "Correlation with ", 1) for name in variances.filter(regex="^corr_")
        }
        components = table(variances, {"group": "Group"} | TERM | headings)
        key = "How much the groups differ."
        if fit.residual:
            key = "How much any groups differ, and how the residuals vary and are correlated."
        sections.append(Section("Variance components", key, components))
    influences = _influences(fit, notes)
    sections += _diagnostics(fit, notes)
    sections += [_influence(group, found) for group, found in influences.items()]
    for group, term in fit.random_terms[:MOST_CHARTS]:
        effects = fit.ranef(group, term, level)
        ordered = effects.table.sort_values("estimate", ascending=False, kind="stable")
        key = f"How far each of {counted(len(ordered), 'level')} lies from the fixed effects.{scale}"
        sections.append(Section(effects.title, key, charts.intervals(ordered, level, ("No effect", 0))))
    if len(fit.random_terms) > MOST_CHARTS:
        notes.append(f"Only the first {MOST_CHARTS} of {len(fit.random_terms)} random terms are drawn.")
    urgent = [note for note in notes if note.startswith(OVERDISPERSION)]  # since it undoes the first table
    flagged = filter(None, (_flagged(*pair) for pair in influences.items()))
    lead, notes = " ".join([_lead(fit), *urgent, *flagged]), [note for note in notes if note not in urgent]
    return Page(summary.title, summary.facts[0], lead, sections, summary.facts[1:], notes)


def _diagnostics(fit: MixedFit, notes: list[str]) -> list[Section]:
    sections = []
    try:
        fitted, residuals, *names = against_fitted(fit._record, 0)
    except ShrinkageError as refusal:
        notes.append(str(refusal))
    else:
        key = (
            "If the model is right, the residuals keep a mean near zero (the line) and an even spread "
            "(the band), and their quantiles lie on a straight line."
        )
        if len(fitted) > charts.MOST_DOTS:
            key += " The dots are a sample of the rows, with the most extreme."
        if (finite := np.isfinite(fitted + residuals)).any():
            chart = charts.residual_checks(fitted[finite], residuals[finite], *names)
            sections.append(Section("Residuals", key, chart))
    effects = {}
    for group, term in fit.random_terms[:MOST_CHARTS]:
        if fit.groups[group] >= FEWEST_LEVELS:
            with suppress(ShrinkageError):  # a variance of zero, which has its own note
                effects[f"{group}: {term}"] = varying_effects(fit._record, group, term)[0]
    if effects:
        key = "Effects against normal quantiles. Normal effects of like precision lie near the line."
        sections.append(Section("Shape of the effects", key, charts.normal_quantiles(effects)))
    return sections


def _influences(fit: MixedFit, notes: list[str]) -> dict[str, pd.DataFrame]:
    found = {}
    for group in list(fit.groups)[:MOST_CHARTS]:
        try:
            found[group] = fit.influence(group)
        except ShrinkageError as refusal:
            notes.append(str(refusal))
    return found


def _influence(group: str, found: pd.DataFrame) -> Section:
    shown = found.loc[
        found["influential"] | (np.arange(len(found)) < LEADING_LEVELS), ["n", *INFLUENCE_HEADINGS]
    ]
    key = "The levels without which the fixed effects would move most. "
    if found["influential"].any():
        key += "Those flagged move one by over half a standard error, and by more than the model can explain."
    else:
        key += "None is flagged as moving one both far and by more than the model can explain."
    formats = {
        "cooks_distance": "{:#.2g}".format,
        "largest_shift": "{:+z.2f}".format,
        "influential": lambda flagged: "Influential" if flagged else "",
    }
    return Section(f"Influence of {group}", key, table(shown, INFLUENCE_HEADINGS, formats))


def _flagged(group: str, found: pd.DataFrame) -> str:
    if not (labels := [label_text(label) for label in found.index[found["influential"]]]):
        return ""
    verb = "has" if len(labels) == 1 else "have"
    return f"In {group}, {listing(labels)} {verb} undue influence on the fixed effects."


def _lead(fit: MixedFit) -> str:
    sizes = " and ".join(f"{counted(levels, 'level')} of {name}" for name, levels in fit.groups.items())
    lead = f"Fitted to {counted(fit.n_obs, 'row')}, with {sizes or 'no grouping factor'}."
    if not fit.converged:
        return f"{lead} The search did not converge, so these numbers may be wrong."
    if fit.family != "gaussian":
        return lead
    variances = fit.varcomp()
    deviations = variances["sd"][variances["group"] == "Residual"] if fit.residual else [fit.sigma]
    spread = " to ".join(dict.fromkeys(f"{end(deviations):.4g}" for end in (min, max)))
    effects = "fixed and group effects" if fit.groups else "fixed effects"
    return f"{lead} Beyond the {effects}, a row varies with a standard deviation of {spread}."
