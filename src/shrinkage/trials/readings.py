"""Word a doubt about a layout as every reading that fits it, each with options to paste."""

import shlex
from collections.abc import Sequence
from typing import Any

from shrinkage.trials.plots import nested
from shrinkage.trials.questions import Doubt, PlotClues, names_a_block, names_a_place, repeats


def question(evidence: PlotClues, doubt: Doubt, response: Any) -> str:
    layout, columns = evidence.layout, doubt.columns
    names = layout.names
    environment = [names[role] for role in layout.environment_roles]
    was_replicate = columns == (names.get("replicate"),)
    in_place = ", in place of the replicate" if was_replicate else ""
    readings = {}
    if columns:
        readings["sites or years"] = _options(environment, columns) + in_place
    if layout.subsamples and not all(map(evidence.describes_plots, columns)):
        if len(columns) == 1 and columns[0] in evidence.merged_replicates:
            readings = _as_replicates(columns, environment) | readings
        return _worded(doubt, readings, "replicate" in names)
    if columns and not layout.given("block", "replicate"):
        if len(columns) == 1:
            readings = {"blocks": _options(block=columns[0]) + ", in place of --no-block"} | readings
    elif columns and "replicate" not in names and evidence.holds_each_once(*columns):
        replicates = _as_replicates(columns, environment)
        readings = readings | replicates if all(map(names_a_place, columns)) else replicates | readings
    if evidence.repeated and len(columns) == 1 and layout.given("block", "replicate") == ("block",):
        block = names["block"]
        if names_a_place(block) or (names_a_block(columns[0]) and not names_a_block(block)):
            advice = _options(environment, [block], block=columns[0]) + ", in place of the block"
            swapped = {f"blocks within each {block!r}": advice}
            readings = swapped | readings if names_a_place(block) else readings | swapped
    if was_replicate:
        sampled = not nested(evidence.codes(names["block"]), evidence.replicate)
    else:
        sampled = evidence.repeated and (not columns or evidence.crosses_plots(*columns))
    if len(columns) == 2 and evidence.may_be_samples:
        readings |= _as_samples(columns, environment, "replicate" in names)
    elif sampled and (was_replicate or evidence.may_be_samples) and not any(map(names_a_place, columns)):
        readings["samples from one plot"] = _options(subsamples=True) + in_place
    if not columns:
        readings["sites, years or a second treatment"] = "add a column that says which"
    elif len(columns) == 1 and (
        sampled or not layout.block_roles or nested(evidence.block, evidence.codes(*columns))
    ):
        readings |= _as_treatment(evidence, columns[0], response, sampled)
    return _worded(doubt, readings, "replicate" in names)


def _worded(doubt: Doubt, readings: dict[str, str], has_replicate: bool) -> str:
    no = "--as-given (as_given=True)" if has_replicate else "--no-replicate (replicate=False)"
    lines = [f"  {reading}: {advice}" for reading, advice in readings.items()]
    return "\n".join([f"{doubt.seen}. Say which these are:", *lines, f"  none of these: {no}"])


def _as_replicates(columns: tuple[Any, ...], environment: list[Any]) -> dict[str, str]:
    if len(columns) == 1:
        return {"replicates": _options(replicate=columns[0])}
    found = {}
    for replicate in list(filter(names_a_block, columns)) or columns:
        if not names_a_place(replicate):
            places = [name for name in columns if name != replicate]
            found[f"replicates {replicate!r} at several sites"] = _options(
                environment, places, replicate=replicate
            )
    return found


def _as_samples(columns: tuple[Any, ...], environment: list[Any], has_replicate: bool) -> dict[str, str]:
    """One of two columns numbers the samples, and the other the replicates or sites."""
    found = {}
    for sample, other in (columns, columns[::-1]):
        if names_a_place(sample) or names_a_block(sample):
            continue
        if names_a_block(other) and not has_replicate:
            found[f"samples {sample!r} in replicates"] = _options(replicate=other, subsamples=True)
        else:
            found[f"samples {sample!r} at several sites"] = _options(environment, [other], subsamples=True)
    return found


def _as_treatment(evidence: PlotClues, second: Any, response: Any, within_blocks: bool) -> dict[str, str]:
    """The formula of a split plot, for each factor that could be on its whole plots."""
    layout = evidence.layout
    names, treatment = layout.names, layout.names["treatment"]
    groups = dict.fromkeys(names[role] for role in layout.block_roles)
    if within_blocks:
        groups.pop(second, None)
    block = ":".join(map(_quoted, groups))
    factors = " * ".join(f"factor({_quoted(name)})" for name in (treatment, second))
    place = ":".join(_quoted(names[role]) for role in layout.environment_roles)
    terms = [] if block == place else [block]
    if layout.environments > 1:
        terms += [place, f"{place}:{_quoted(treatment)}", f"{place}:{_quoted(second)}"]
    formula = " + ".join([f"{_quoted(response)} ~ {factors}", *(f"(1 | {term})" for term in terms)])
    if block == place:
        has_error = repeats(evidence.treatment, evidence.codes(second)) > 0
        return {"a second treatment": _fit(formula)} if has_error else {}
    if not within_blocks:
        return {"a second treatment, given to whole blocks": _fit(formula)}
    readings = {"a second treatment, randomised with the first": _fit(formula)}
    for whole in (treatment, second):
        readings[f"a split plot with {whole!r} on whole plots"] = _fit(
            f"{formula} + (1 | {block}:{_quoted(whole)})"
        )
    strips = " + ".join(f"(1 | {block}:{_quoted(whole)})" for whole in (treatment, second))
    return readings | {"a strip plot, with each in strips across the other": _fit(f"{formula} + {strips}")}


def _fit(formula: str) -> str:
    return f"shrinkage fit FILE {shlex.quote(formula)} (in Python, lmer)"


def _quoted(name: Any) -> str:
    return name if isinstance(name, str) and name.isidentifier() else f"`{name}`"


def _options(environment: Sequence[Any] = (), places: Sequence[Any] = (), **arguments: Any) -> str:
    """On the command line, where `places` add to the `environment` already typed, and in Python."""
    typed, written = [f"--environment {shlex.quote(str(place))}" for place in places], []
    if places:
        whole = [*environment, *places]
        written.append(f"environment={whole[0] if len(whole) == 1 else whole!r}")
    for name, value in arguments.items():
        typed.append(f"--{name}" if value is True else f"--{name} {shlex.quote(str(value))}")
        written.append(f"{name}={value!r}")
    return f"{' '.join(typed)} ({', '.join(written)})"
