"""Time `fit.refit` per response, beside loops over glmm and lme4, and measure its memory.

    python benchmarks/refits.py [--responses N] [--many N] [--rscript PATH]

Every package fits the same simulated responses, in a process of its own, and the best warm pass counts.
Ours includes the first fit. lme4 goes through the quicker of `lmer` and its own `refit`. The exit status
is 1 if a package fails, or a peer's mean criterion is lower than ours.
"""

import argparse
import shutil
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from suite import CASES
from timing import figure, markdown_table, report_calls, run_isolated

DESIGNS = ["league", "sleepstudy"]
OURS, LIMIT, TOLERANCE = "shrinkage", 300, 1e-6
LME4 = r"""
args <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(lme4))
frame <- read.csv(file.path(args[1], "frame.csv"), stringsAsFactors = TRUE)
responses <- read.csv(file.path(args[1], "responses.csv"))
formula <- as.formula(args[2])
control <- lmerControl(calc.derivs = FALSE, check.conv.singular = "ignore")
first <- lmer(formula, frame, control = control)
calls <- list(
  function(y) lmer(formula, replace(frame, all.vars(formula)[1], list(y)), control = control),
  function(y) refit(first, y, control = control)
)
cat("record: {}\n")
for (call in calls) {
  call(responses[[1]])
  seconds <- system.time(found <- sapply(responses, function(y) REMLcrit(call(y))))[["elapsed"]]
  cat(sprintf('record: {"seconds": %.6f, "criterion": %.8f}\n', seconds, mean(found)))
  flush(stdout())
}
"""


def work(peer, case, folder):
    """In a process of its own: fit all the responses, again and again."""
    formula, frame = CASES[case][0], pd.read_csv(folder / "frame.csv")
    responses, name = pd.read_csv(folder / "responses.csv").to_numpy(), formula.split(" ~")[0]
    if peer == OURS:
        import shrinkage as sh

        report_calls(lambda: {"criterion": sh.lmer(formula, frame).refit(responses).criterion.mean()})
        return
    import glmm

    data = frame if peer == "glmm, frames" else {column: frame[column].to_numpy() for column in frame}

    def fit(y):
        data[name] = y
        return -2 * glmm.fit(data, formula, "gaussian", satterthwaite=False, anova_test="Wald").loglik

    columns = np.ascontiguousarray(responses.T)
    report_calls(lambda: {"criterion": np.mean([fit(y) for y in columns])})


def memory(fit, count):
    """Megabytes: the responses, the most that `refit` adds to them, and how much of that is its result."""
    responses = fit.simulate(count, rng=2)
    tracemalloc.start()
    refits = fit.refit(responses)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return [f"{len(refits):,}", *(figure(size / 1e6) for size in (8 * responses.size, peak, kept))]


def measure(case, frame, responses, rscript):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "frame.csv", index=False)
        responses.to_csv(folder / "responses.csv", index=False)
        commands = {
            peer: [sys.executable, __file__, "--work", peer, case, folder]
            for peer in (OURS, "glmm, frames", "glmm, dicts")
        }
        if rscript:
            (folder / "loop.R").write_text(LME4)
            commands["lme4"] = [rscript, folder / "loop.R", folder, CASES[case][0]]
        return {peer: run_isolated(command, LIMIT) for peer, command in commands.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, default=1000)
    parser.add_argument("--many", type=int, default=200_000, help="responses for the memory table")
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return work(*args.work[:2], Path(args.work[2]))
    import shrinkage as sh

    times, sizes, failed = [], [], False
    for case in DESIGNS:
        formula, _, load = CASES[case]
        frame = load(np.random.default_rng(1))
        fit = sh.lmer(formula, frame)
        timings = measure(case, frame, fit.simulate(args.responses, rng=1), args.rscript)
        ours = timings[OURS]
        for peer, timing in timings.items():
            if not (timing.seconds and ours.seconds):
                times.append([f"{case}: {peer}", timing.error or "no time", "", ""])
                failed = True
                continue
            gap = timing.values["criterion"] - ours.values["criterion"]
            each, ratio = 1e3 * timing.seconds / args.responses, timing.seconds / ours.seconds
            times.append([f"{case}: {peer}", figure(each), f"{ratio:.1f}x", f"{gap:.1e}"])
            failed |= gap < -TOLERANCE
        sizes += [[case, *memory(fit, count)] for count in (args.many // 10, args.many)]
    print(markdown_table(["Case", "ms per fit", "Over ours", "Mean criterion less ours"], times), end="\n\n")
    print(markdown_table(["Case", "Responses", "Their MB", "Peak added, MB", "Result, MB"], sizes))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
