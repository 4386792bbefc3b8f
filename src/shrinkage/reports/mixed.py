"""The page of a mixed model."""

from shrinkage.core.errors import counted
from shrinkage.display import charts
from shrinkage.display.page import Page, Section, table
from shrinkage.mixed import MixedFit
from shrinkage.mixed.inference.parts import CAPTIONS

MOST_CHARTS = 12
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
        sections.append(Section("Fixed effects", key, table(shown)))
    if "Thresholds" in summary.tables:
        key = "Where each grade gives way to the next, on the scale of the link."
        sections.append(Section("Thresholds", key, table(summary.tables["Thresholds"])))
    for part, caption in CAPTIONS.items():
        if caption in summary.tables:
            shown = fit.fixef(level, part=part).drop(columns="df")
            sections.append(Section(caption, PART_KEYS[part], table(shown)))
    if "Variance components" in summary.tables:
        components = table(fit.varcomp(), {"group": "Group", "term": "Term"})
        key = "How much the groups differ."
        if fit.residual:
            key = "How much any groups differ, and how the residuals vary and are correlated."
        sections.append(Section("Variance components", key, components))
    for group, term in fit.random_terms[:MOST_CHARTS]:
        effects = fit.ranef(group, term, level)
        ordered = effects.table.sort_values("estimate", ascending=False, kind="stable")
        key = f"How far each of {counted(len(ordered), 'level')} lies from the fixed effects.{scale}"
        sections.append(Section(effects.title, key, charts.intervals(ordered, level, ("No effect", 0))))
    if len(fit.random_terms) > MOST_CHARTS:
        notes.append(f"Only the first {MOST_CHARTS} of {len(fit.random_terms)} random terms are drawn.")
    return Page(summary.title, summary.facts[0], _lead(fit), sections, summary.facts[1:], notes)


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
