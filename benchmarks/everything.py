"""Time every step that a user waits for, beside its fit, on seeded synthetic data.

python benchmarks/everything.py [CASE ...] [--sizes small large tenfold] [--skip STEP ...] [--cpu]

A case's steps run once, in the order shown, after a small run that loads their libraries. Work that
several steps share is charged to the first. `command` is the whole `shrinkage` command, start to exit.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from command import COMMAND
from matplotlib.figure import Figure
from scipy.special import expit
from timing import markdown_table

import shrinkage as sh
from shrinkage.tables.files import read_table
from shrinkage.tables.files.writing import to_csv, to_json

ROWS = {"small": 600, "large": 200_000, "tenfold": 2_000_000}
NEW_ROWS = 10_000

Steps = Generator[tuple[str, Callable[[], Any]], Any, None]
Case = Callable[[int, Path], Steps]


def visits(rows: int) -> pd.DataFrame:
    """Patients' visits to clinics, with group sizes as uneven as real ones."""
    rng = np.random.default_rng(rows)
    root = int(rows**0.5)
    sizes = {"patient": rows // 4, "clinic": root, "nurse": root // 2, "week": root // 3, "drug": root // 4}
    data, signal = {}, np.zeros(rows)
    for name, levels in (sizes | {"town": min(rows // 60, 500), "arm": 4}).items():
        shares = rng.gamma(2, size=levels) + 0.2
        codes = rng.choice(levels, rows, p=shares / shares.sum())
        data[name] = pd.Index([f"{name}-{level}" for level in range(levels)])[codes]
        signal += rng.normal(0, 0.7 if name == "patient" else 0.3, levels)[codes]
    dose, trials = rng.normal(size=rows), rng.geometric(0.03, rows)
    signal += 0.3 * dose
    numbers = {
        "dose": dose,
        "score": signal + rng.normal(size=rows),
        "se": rng.uniform(0.5, 1.4, rows),
        "cured": rng.binomial(1, expit(signal)),
        "trials": trials,
        "successes": rng.binomial(trials, expit(signal / 2 - 1)),
        "night": rng.random(rows) < 0.4,
    }
    more = {
        "days": rng.negative_binomial(3, expit(-signal / 2)),
        "grade": np.digitize(signal + rng.logistic(size=rows), [-1.5, 0, 1.5]),
        "year": rng.integers(2020, 2025, rows),
        "family": data["patient"].str[:-1],
        "deputy": rng.permutation(data["nurse"]),
    }
    return pd.DataFrame(data | numbers | more)


def seasons(rows: int) -> pd.DataFrame:
    """Double round robins, of which the last is half played."""
    rng = np.random.default_rng(rows)
    teams, years = {ROWS["small"]: (12, 2), ROWS["large"]: (24, 12)}.get(rows, (48, 30))
    names = np.array([f"{rng.bytes(4).hex()} club" for _ in range(teams)])
    strength, weeks = rng.normal(0, 0.25, teams), []
    for year in range(2025 - years, 2025):
        strength += rng.normal(0, 0.08, teams)
        for week in range(2 * teams - 2):
            ring = np.append(teams - 1, np.roll(np.arange(teams - 1), week))
            home, away = (ring[: teams // 2], ring[: teams // 2 - 1 : -1])[:: 1 - 2 * (week % 2)]
            gap, played = strength[home] - strength[away], year < 2024 or week < teams
            games = {
                "season": year,
                "date": pd.Timestamp(year, 8, 10) + pd.Timedelta(days=week * 140 // teams),
                "home": names[home],
                "away": names[away],
                "home_goals": rng.poisson(np.exp(0.35 + gap)) if played else np.nan,
                "away_goals": rng.poisson(np.exp(0.1 - gap)) if played else np.nan,
            }
            weeks.append(pd.DataFrame(games))
    return pd.concat(weeks, ignore_index=True)


def draw(plot: Callable[..., Any]) -> None:
    figure = Figure()
    plot(ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def run(*arguments: object) -> None:
    subprocess.run([COMMAND, *map(str, arguments)], check=True, capture_output=True)


def saved(data: pd.DataFrame, folder: Path) -> Path:
    (file := folder / "input.csv").write_text(to_csv(data))
    return file


def estimate_steps(estimates: Any, new: pd.DataFrame | None) -> Steps:
    yield "table", lambda: estimates.table
    yield "print table", lambda: repr(estimates)
    yield "ranks", estimates.ranks
    yield "compare", lambda: estimates.compare(*estimates.estimate.index[:2])
    yield "prob_above", lambda: estimates.prob_above(float(estimates.estimate.median()))
    if new is not None:
        yield "predict", lambda: estimates.predict(new)
    yield "plot", lambda: draw(estimates.plot)
    yield "CSV", lambda: to_csv(estimates.table)
    yield "JSON", lambda: to_json(estimates.table)


def storage_steps(result: Any, folder: Path) -> Steps:
    yield "save", lambda: sh.save(result, folder / "result.shrinkage")
    yield "load", lambda: sh.load(folder / "result.shrinkage")


def mixed(formula: str, rows: int, folder: Path, share: int = 1, family: str | None = None) -> Steps:
    data = visits(max(rows // share, ROWS["small"]))
    new, file = data.head(NEW_ROWS), saved(data, folder)
    fit = yield "fit", partial(sh.glmer, formula, data, family) if family else partial(sh.lmer, formula, data)
    group = next(iter(fit.groups))
    yield "read", lambda: read_table(file)
    yield "fixef", fit.fixef
    yield "print", lambda: repr(fit)
    yield "predict", lambda: fit.predict(new)
    yield from estimate_steps(fit.ranef(group), None)
    yield "intervals", lambda: fit.predict(new, interval="confidence")
    yield "anova", fit.anova
    yield "marginal means", lambda: fit.marginal_means("arm").contrasts
    yield "r2", fit.r2
    yield "residual plot", lambda: draw(fit.plot_residuals)
    yield "simulate 10", lambda: fit.simulate(10, rng=0)
    yield "confint", fit.confint
    yield "influence", lambda: fit.influence(group)
    yield "bootstrap 10", lambda: fit.confint(method="bootstrap", replicates=10, rng=0)
    yield "report", lambda: sh.report(fit, folder / "report.html")
    yield from storage_steps(fit, folder)
    yield "command", lambda: run("fit", file, formula, *(["--family", family] if family else []))


def structured(kind: str, rows: int, folder: Path) -> Steps:
    """Six visits of each animal in a pedigree, with related animals or with correlated visits."""
    rng, animals = np.random.default_rng(rows), rows // 12
    animal, visit = np.divmod(np.arange(6 * animals), 6)
    born = np.arange(animals)
    generation = born // (size := animals // 10) - 1
    sire, dam = (
        generation * size + rng.integers(*ends, animals) for ends in ((0, size // 20 + 1), (size // 2, size))
    )
    parents = pd.DataFrame({"animal": born + 1, "sire": sire + 1, "dam": dam + 1}).clip(lower=0)
    score = rng.normal(size=animals)[animal] + np.convolve(rng.normal(size=len(animal)), [1, 0.5], "same")
    data = pd.DataFrame({"animal": animal + 1, "visit": visit, "arm": animal % 3, "score": score})
    options: dict[str, Any] = {"residual": "ar1(visit | animal)"}
    if kind == "pedigree":
        options = {"relationships": {"animal": (yield "pedigree", lambda: sh.Pedigree(parents))}}
    fit = yield "fit", lambda: sh.lmer("score ~ factor(arm) + visit + (1 | animal)", data, **options)
    yield "print", lambda: repr(fit)
    yield "Kenward-Roger", lambda: fit.anova(method="kenward-roger")
    yield from estimate_steps(fit.ranef("animal"), None)
    yield "confint", fit.confint


def units(name: str, rows: int, folder: Path, **options: str) -> Steps:
    data = visits(rows)
    file = saved(data, folder)
    estimates = yield "fit", partial(getattr(sh, name), data, **options)
    yield from estimate_steps(estimates, data.head(NEW_ROWS) if "unit" in options else None)
    yield "report", lambda: sh.report(estimates, folder / "report.html")
    yield from storage_steps(estimates, folder)
    if name in ("means", "rates"):
        yield "update", lambda: estimates.update(data.tail(NEW_ROWS))
    yield "command", lambda: run(name, file, *(f"--{option}={value}" for option, value in options.items()))


def experiments(rows: int, folder: Path) -> Steps:
    rng, tests = np.random.default_rng(rows), rows // 40
    test, arm = np.divmod(np.arange(4 * tests), 4)
    rate = expit(rng.normal(-3.5, 0.5, tests)[test] + 0.1 * rng.standard_t(3, len(test)))
    data = pd.DataFrame({"test": test, "arm": arm, "successes": rng.binomial(4000, rate), "trials": 4000})
    file, options = saved(data, folder), {name: name for name in data}
    lifts = yield "fit", lambda: sh.experiments(data, **options)
    yield "table", lambda: lifts.table
    yield "score", lambda: lifts.score(data.head(4)).table
    yield "report", lambda: sh.report(lifts, folder / "report.html")
    yield from storage_steps(lifts, folder)
    yield "command", lambda: run("experiments", file, *(f"--{name}={name}" for name in options))


def encoder(rows: int, folder: Path) -> Steps:
    data, own = visits(rows), sh.Encoder()
    labels = data[["patient", "clinic", "nurse"]]
    yield "fit", lambda: own.fit_transform(labels, data["score"])
    yield "transform", lambda: own.transform(labels)
    yield "binary", lambda: own.fit_transform(labels, data["cured"])


def james_stein(rows: int, folder: Path) -> Steps:
    values = np.random.default_rng(rows).normal(0, 1.5, rows)
    estimates = yield "fit", lambda: sh.james_stein(values, 1.0)
    yield from estimate_steps(estimates, None)


def trial(rows: int, folder: Path) -> Steps:
    rng, entries = np.random.default_rng(rows), 5 * int(rows**0.5 / 4)
    entry = np.concatenate([rng.permutation(entries) for _ in range(3)])
    block = np.arange(len(entry)) // 5
    harvest = (
        rng.normal(size=entries)[entry] + rng.normal(size=len(block))[block] + rng.normal(size=len(block))
    )
    data = pd.DataFrame({"gen": entry, "block": block, "yield": harvest})
    file = saved(data, folder)
    estimates = yield "fit", lambda: sh.trial(data)
    yield from estimate_steps(estimates, data)
    yield "report", lambda: sh.report(estimates, folder / "report.html")
    yield "command", lambda: run("trial", file, "--response=yield", "--treatment=gen", "--block=block")


def designs(rows: int, folder: Path) -> Steps:
    order = {ROWS["small"]: 2, ROWS["large"]: 7}.get(rows, 17)
    plane = yield "fit", lambda: sh.designs.bibd(order**2 + order + 1, order + 1, rng=0)
    yield "rcbd", lambda: sh.designs.rcbd(rows // 100, 4, rng=0)
    yield "alpha", lambda: sh.designs.alpha(order**2 * 4, 2 * order, 3, rng=0)
    yield "efficiency", lambda: sh.designs.efficiency(plane)
    yield "compare_estimators", lambda: sh.designs.compare_estimators(plane, rng=0)


def league(model: str, rows: int, folder: Path) -> Steps:
    file = saved(seasons(rows), folder)
    games = yield "read", lambda: sh.league.read(file)
    fit = yield "fit", lambda: sh.league.fit(games, model)
    yield "predict", fit.predict
    yield "standings", fit.standings
    yield "history", fit.history
    yield "print", lambda: repr(fit)
    yield from estimate_steps(fit.ratings(), None)
    yield "backtest a season", lambda: sh.league.backtest(games, model, seasons=2023).scores
    yield "report", lambda: sh.report(fit, folder / "report.html")
    yield "command", lambda: run("league", file, "--model", model)


CASES: dict[str, Case] = {
    "lmer-slopes": partial(mixed, "score ~ arm + dose + (dose | patient)"),
    "lmer-crossed": partial(mixed, "score ~ arm + dose + (1 | patient) + (1 | clinic)"),
    "lmer-five": partial(
        mixed, "score ~ arm + (1 | clinic) + (1 | nurse) + (1 | week) + (1 | drug) + (1 | town)"
    ),
    "lmer-wide": partial(mixed, "score ~ arm + town + (1 | clinic)"),
    "glmer": partial(mixed, "cured ~ arm + dose + (1 | clinic) + (1 | nurse)", share=4, family="binomial"),
    "glmer-wide": partial(mixed, "cured ~ arm + drug + (1 | clinic)", share=4, family="binomial"),
    "counts": partial(mixed, "days ~ arm + dose + (1 | clinic)", share=4, family="negative-binomial"),
    "grades": partial(mixed, "grade ~ arm + dose + (1 | clinic)", share=4, family="ordinal"),
    "members": partial(mixed, "score ~ arm + (1 | mm(nurse, deputy))"),
    "pedigree": partial(structured, "pedigree"),
    "repeated": partial(structured, "ar1"),
    "means": partial(units, "means", value="score", unit="patient"),
    "means-se": partial(units, "means", value="score", se="se"),
    "means-npmle": partial(units, "means", value="score", se="se", prior="npmle"),
    "rates": partial(units, "rates", successes="successes", trials="trials", unit="patient"),
    "rates-npmle": partial(
        units, "rates", successes="successes", trials="trials", unit="patient", prior="npmle"
    ),
    "rates-time": partial(
        units, "rates", successes="successes", trials="trials", unit="patient", time="year"
    ),
    "means-within": partial(units, "means", value="score", unit="patient", within="family"),
    "experiments": experiments,
    "encoder": encoder,
    "consistency": partial(units, "consistency", unit="patient", value="score"),
    "splits": partial(units, "splits", unit="patient", split="night", value="score"),
    "james_stein": james_stein,
    "trial": trial,
    "designs": designs,
    "league": partial(league, "dynamic"),
    "league-home-away": partial(league, "home-away"),
}


def cpu_time() -> float:
    return time.process_time() + os.times().children_user + os.times().children_system


def measure(case: Case, rows: int, skip: list[str], clock: Callable[[], float]) -> dict[str, float]:
    """Seconds for each step. A case is sent each step's result, so that later steps can use it."""
    seconds, result = {}, None
    with tempfile.TemporaryDirectory() as folder:
        steps = case(rows, Path(folder))
        while True:
            try:
                name, call = steps.send(result)
            except StopIteration:
                return seconds
            if name in skip:
                continue
            start = clock()
            try:
                result = call()
            except sh.ShrinkageError:  # past a stated limit, where the wait is for the refusal
                if name == "fit":
                    raise
                name += " (refused)"
            seconds[name] = clock() - start


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.01 else f"{1e3 * seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--sizes", nargs="+", choices=ROWS, default=["small", "large"])
    parser.add_argument("--skip", nargs="+", default=[], metavar="STEP")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    clock, table = cpu_time if options.cpu else time.perf_counter, []
    for name in options.cases or CASES:
        measure(CASES[name], ROWS["small"], [*options.skip, "command"], clock)
        for size in options.sizes:
            seconds = measure(CASES[name], ROWS[size], options.skip, clock)
            fit = milliseconds(seconds.pop("fit"))
            steps = ", ".join(f"{step} {milliseconds(taken)}" for step, taken in seconds.items())
            table.append([f"{name}, {size}", fit, steps])
            print(*table[-1], sep=" | ", file=sys.stderr, flush=True)
    print(markdown_table(["Case", "Fit (ms)", "Other steps (ms)"], table))


if __name__ == "__main__":
    main()
