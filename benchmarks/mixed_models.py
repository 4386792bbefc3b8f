"""Time shrinkage beside glmm, lme4, GPBoost and statsmodels, and check that their criteria agree.

    python benchmarks/mixed_models.py [--cases NAME ...] [--peers NAME ...] [--seed N] [--limit SECONDS]

A time is the best of repeated warm fits, from a frame to a fit, in a process of its own. Peak memory is
that process's, with the interpreter and the data. The exit status is 1 if shrinkage does not finish a
case, or a peer's criterion is lower or far higher. For a generalised model, shrinkage's and glmm's times
include standard errors from the full Hessian; lme4's and GPBoost's do not, which favours them.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

from peers import PEERS, Model
from suite import CASES
from timing import BUDGET, LONG_CALL, Timing, figure, markdown_table, run_isolated

HERE = Path(__file__).parent
OURS = "shrinkage"
ALL_PEERS = [OURS, "auto", "glmm", "lme4", "gpboost", "statsmodels"]
MODELS = {name: Model(formula, family) for name, (formula, family, _) in CASES.items()}
GAUSSIAN = [name for name, model in MODELS.items() if model.family == "gaussian"]
HEADLINE = ["maximal", "chem97", "star", "insteval", "movielens", "flights", "panel", "ratings"]
GENERALISED = [name for name in MODELS if name not in GAUSSIAN]
TOLERANCE = 1e-3
# A peer's optimiser may stop early, but a gap past this suggests that the two fit different models.
EARLY_STOP = 1.0
# On many crossed levels GPBoost's default, like ours, estimates the criterion to within a relative error.
STOCHASTIC_TOLERANCE = 1e-4

Results = dict[str, dict[str, Timing]]  # by case, then by peer


def measure(case: str, peer: str, file: Path, args: argparse.Namespace) -> Timing:
    """The fastest of a peer's calls."""
    if peer == "lme4":
        model = MODELS[case]
        command = [args.rscript, HERE / "lme4.R", file, model.formula, model.family, BUDGET, LONG_CALL]
        return run_isolated(command, args.limit)
    best = None
    for call in PEERS[peer].calls:
        # A later call matters only if it wins, so it need not run much longer than the best so far.
        limit = min(args.limit, 2 * best.seconds + 2) if best and best.seconds else args.limit
        timing = run_isolated([sys.executable, HERE / "peers.py", peer, call, case, file], limit)
        if best is None or (timing.seconds and timing.seconds < (best.seconds or float("inf"))):
            best = Timing(timing.seconds, timing.peak_bytes, timing.values | {"call": call}, timing.error)
    assert best is not None
    return best


def run_case(case: str, file: Path, args: argparse.Namespace) -> dict[str, Timing]:
    """Time each peer that can express the model, and add its criterion's `gap` over ours."""
    timings = {}
    for peer in args.peers:
        if peer == "lme4" or PEERS[peer].expresses(MODELS[case]):
            timing = timings[peer] = measure(case, peer, file, args)
            outcome = timing.error or f"{seconds_cell(timing, None, args.limit)} {timing.values}"
            print(f"{case}, {peer}: {outcome}", file=sys.stderr)
    for peer, timing in timings.items():
        ours = timings.get(OURS)
        if peer == OURS or not (timing.seconds and ours and ours.seconds):
            continue
        if peer in PEERS and not PEERS[peer].reml and case in GAUSSIAN:
            command = [sys.executable, HERE / "peers.py", OURS, "default", case, file, "--ml"]
            ours = run_isolated(command, args.limit)
        timing.values["gap"] = timing.values["criterion"] - ours.values.get("criterion", float("nan"))
    return timings


def seconds_cell(timing: Timing, ours: Timing | None, limit: float) -> str:
    if timing.error:
        return "failed"
    bound, seconds = ("", timing.seconds) if timing.seconds else ("> ", limit)
    if ours is None or ours is timing or not ours.seconds:
        return bound + figure(seconds)
    return f"{bound}{figure(seconds)} ({bound}{seconds / ours.seconds:.1f}x)"


def table(results: Results, peers: list[str], cell: Callable[[Timing, Timing | None], str]) -> str:
    rows = [
        [case, *(cell(row[peer], row.get(OURS)) if peer in row else "" for peer in peers)]
        for case, row in results.items()
    ]
    return markdown_table(["Case", *peers], rows)


def headline(results: Results, cases: list[str], limit: float) -> str:
    """The geometric mean against glmm; where glmm ran out of time, the limit stands for its time."""
    pairs = [(results.get(case, {}).get(OURS), results.get(case, {}).get("glmm")) for case in cases]
    span = f"from {cases[0]} to {cases[-1]}"
    timed = [(a.seconds, b.seconds) for a, b in pairs if a and a.seconds and b and not b.error]
    if len(timed) < len(cases):
        return f"No geometric mean: it needs shrinkage and glmm on every case {span}."
    ratios = [(theirs or limit) / ours for ours, theirs in timed]
    bound = "" if all(theirs for _, theirs in timed) else "at least "
    return (
        f"Against glmm, {span}: a geometric mean of {bound}{geometric_mean(ratios):.1f}x; "
        f"the least is {min(ratios):.1f}x ({cases[ratios.index(min(ratios))]})."
    )


def check_criteria(results: Results) -> bool:
    """Print every disagreement, and say whether shrinkage finished and was as good as each peer."""
    passed, gaps = True, 0
    for case, row in results.items():
        for peer, timing in row.items():
            if peer == OURS and not timing.seconds:
                print(f"{case}: shrinkage did not finish ({timing.error or 'out of time'}).")
                passed = False
            if "gap" not in timing.values:
                continue
            gap, gaps = timing.values["gap"], gaps + 1
            stochastic = peer in ("gpboost", "auto") and timing.values.get("call") == "default"
            tolerance = STOCHASTIC_TOLERANCE * abs(timing.values["criterion"]) if stochastic else TOLERANCE
            if tolerance < gap < EARLY_STOP:
                print(f"{case}: {peer} stops {gap:.2g} short of shrinkage's criterion.")
            elif not abs(gap) <= tolerance:
                print(f"{case}: DISAGREEMENT, {peer}'s criterion less shrinkage's is {gap:.2g}.")
                passed = False
    print(f"{gaps} criteria compared; the check {'passed' if passed else 'FAILED'}.")
    return passed


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--peers", nargs="+", choices=ALL_PEERS, default=ALL_PEERS, help="packages to time")
    parser.add_argument("--seed", type=int, default=1, help="redraws the synthetic cases")
    parser.add_argument("--limit", type=float, default=120, help="seconds allowed for one fit")
    parser.add_argument("--rscript", default="Rscript", help="the Rscript that has lme4")
    args = parser.parse_args()
    for peer in list(args.peers):
        if not (
            shutil.which(args.rscript) if peer == "lme4" else find_spec(PEERS[peer].module.split(".")[0])
        ):
            print(f"Skipping {peer}, which was not found.", file=sys.stderr)
            args.peers = [other for other in args.peers if other != peer]
    return args


def main() -> int:
    args = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        write = [sys.executable, str(HERE / "suite.py"), folder, "--seed", str(args.seed)]
        subprocess.run([*write, "--cases", *args.cases], check=True)
        results = {case: run_case(case, Path(folder, f"{case}.csv"), args) for case in args.cases}

    print("Seconds, and the ratio to shrinkage's. An empty cell is a model that the peer cannot express.\n")
    print(table(results, args.peers, lambda timing, ours: seconds_cell(timing, ours, args.limit)))
    for cases in (HEADLINE, GENERALISED):
        print(f"\n{headline(results, cases, args.limit)}")
    print("\nPeak memory in MB.\n")
    print(table(results, args.peers, lambda t, _: f"{t.peak_bytes / 1e6:,.0f}" if t.seconds else ""))
    print("\nEach peer's criterion less shrinkage's: REML, except for GPBoost and the generalised models.\n")
    others = [peer for peer in args.peers if peer != OURS]
    print(table(results, others, lambda t, _: f"{t.values['gap']:.1e}" if "gap" in t.values else ""), "\n")
    return 0 if check_criteria(results) else 1


if __name__ == "__main__":
    sys.exit(main())
