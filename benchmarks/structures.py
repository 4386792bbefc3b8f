"""Time members, related levels and residual structures beside scikit-learn, mmrm, gaston and nlme.

    python benchmarks/structures.py [--cases NAME ...] [--seed N] [--limit SECONDS] [--rscript PATH]

A time is the best of repeated warm fits, in a process of its own. It starts from a frame, and from the
kinship matrix or the table of parents. RidgeCV's includes building its sparse matrix.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from mixed_models import seconds_cell
from timing import BUDGET, LONG_CALL, Timing, markdown_table, report_calls, run_isolated

HERE = Path(__file__).parent
MEMBERS = [f"{side}{place}" for side in "ad" for place in range(1, 6)]


def lineups(rng: np.random.Generator, file: Path, rows: int = 250_000) -> pd.DataFrame:
    """Possessions among 30 squads of 16, with five attackers and five defenders in each."""

    def on_court(team: np.ndarray) -> np.ndarray:
        return 16 * team[:, None] + np.argsort(rng.exponential(size=(rows, 16)) * np.arange(1, 17))[:, :5]

    attack = rng.integers(0, 30, rows)
    a, d = on_court(attack), on_court((attack + rng.integers(1, 30, rows)) % 30)
    skill = rng.normal(0, 0.02, 480)[a].sum(1) + rng.normal(0, 0.015, 480)[d].sum(1)
    return pd.DataFrame(np.hstack([a, d]), columns=MEMBERS).assign(y=1.1 + skill + rng.normal(0, 1.2, rows))


def visits(rng: np.random.Generator, file: Path, subjects: int = 2000) -> pd.DataFrame:
    """Up to ten visits, with dropouts."""
    spread, lags = np.linspace(1, 2, 10), np.abs(np.subtract.outer(range(10), range(10)))
    noise = rng.multivariate_normal(
        np.zeros(10), np.outer(spread, spread) * (0.3 + 0.7 * 0.6**lags), subjects
    )
    subject, visit = np.divmod(np.arange(noise.size), 10)
    base = rng.normal(size=subjects)[subject]
    frame = pd.DataFrame({"subject": subject, "visit": visit, "arm": subject % 2, "base": base})
    frame["y"] = base + 0.1 * frame.arm * visit + noise.ravel()
    return frame[visit < rng.geometric(0.06, subjects)[subject]]


def lines(rng: np.random.Generator, file: Path, count: int = 4000) -> pd.DataFrame:
    """A row for each line. Their kinship, from 5,000 markers, is written beside the frame."""
    markers = rng.binomial(2, rng.uniform(0.1, 0.9, 5000), (count, 5000)).astype(float)
    markers = (markers - markers.mean(0)) / markers.std(0) / np.sqrt(5000)
    (markers @ markers.T).tofile(file.with_suffix(".kinship"))
    return pd.DataFrame({"line": range(count), "y": markers @ rng.normal(size=5000) + rng.normal(size=count)})


def herd(rng: np.random.Generator, file: Path, size: int = 10_000) -> pd.DataFrame:
    """Ten generations, each by 200 sires. The founders have no records."""
    sire, dam = np.full((2, 10 * size), np.nan)
    value = rng.normal(0, 0.5, 10 * size)
    for start in range(size, 10 * size, size):
        born = slice(start, start + size)
        parents = start - size + rng.integers([[0], [size // 2]], [[size // 50], [size]], (2, size))
        sire[born], dam[born] = parents
        value[born] = value[parents].mean(0) + rng.normal(0, 0.5 / 2**0.5, size)
    farm = rng.integers(0, 200, len(value))
    y = np.where(
        np.isnan(sire), np.nan, value + rng.normal(0, 0.4, 200)[farm] + rng.normal(0, 0.8, len(value))
    )
    return pd.DataFrame({"animal": range(len(value)), "sire": sire, "dam": dam, "farm": farm, "y": y})


def field(rng: np.random.Generator, file: Path) -> pd.DataFrame:
    """1,000 entries twice, in 50 rows by 40 columns, with 3% of the plots lost."""

    def root(size: int, rho: float) -> np.ndarray:
        return np.linalg.cholesky(rho ** np.abs(np.subtract.outer(range(size), range(size))))

    (row, col), gen = np.divmod(np.arange(2000), 40), rng.permutation(2000) % 1000
    y = (root(50, 0.6) @ rng.normal(size=(50, 40)) @ root(40, 0.4).T).ravel() + rng.normal(size=1000)[gen]
    return pd.DataFrame({"row": row, "col": col, "gen": gen, "y": y})[rng.random(2000) > 0.03]


def series(rng: np.random.Generator, file: Path, subjects: int = 2000) -> pd.DataFrame:
    """Twenty times a subject, with an intercept each and autoregressive residuals."""
    noise = rng.normal(size=(subjects, 20))
    for time in range(1, 20):
        noise[:, time] = 0.6 * noise[:, time - 1] + 0.8 * noise[:, time]
    subject, t = np.divmod(np.arange(noise.size), 20)
    return pd.DataFrame(
        {"subject": subject, "t": t, "y": 0.1 * t + rng.normal(size=subjects)[subject] + noise.ravel()}
    )


def wide(rng: np.random.Generator, file: Path, rows: int = 200_000) -> pd.DataFrame:
    """A factor of 500 levels, crossed with 5,000 groups of uneven size."""
    weights = rng.lognormal(0, 1, 5000)
    f, g = rng.integers(0, 500, rows), rng.choice(5000, rows, p=weights / weights.sum())
    y = rng.normal(size=500)[f] + rng.normal(0, 0.5, 5000)[g] + rng.normal(size=rows)
    return pd.DataFrame({"f": f, "g": g, "y": y})


class Case(NamedTuple):
    draw: Callable[[np.random.Generator, Path], pd.DataFrame]
    formula: str
    residual: str | None = None
    peer: str | None = None


CASES = {
    "lineups": Case(
        lineups, "y ~ (1 | mm(a1, a2, a3, a4, a5)) + (1 | mm(d1, d2, d3, d4, d5))", peer="RidgeCV"
    ),
    "visits": Case(visits, "y ~ base + arm * factor(visit)", "us(visit | subject)", "mmrm"),
    "series": Case(series, "y ~ t + (1 | subject)", "ar1(t | subject)", "nlme"),
    "kinship": Case(lines, "y ~ (1 | line)", peer="gaston"),
    "herd": Case(herd, "y ~ (1 | animal) + (1 | farm)"),
    "field": Case(field, "y ~ (1 | gen)", "ar1(row):ar1(col)"),
    "field-fixed": Case(field, "y ~ 0 + factor(gen)", "ar1(row):ar1(col)"),
    "wide": Case(wide, "y ~ factor(f) + (1 | g)"),
    "wide-random": Case(wide, "y ~ (1 | f) + (1 | g)"),
}


def ridge(frame: pd.DataFrame) -> Callable[[], float]:
    """Ten penalties in five folds."""
    from scipy.sparse import csr_array
    from sklearn.linear_model import RidgeCV

    def fit() -> float:
        players = frame[MEMBERS].to_numpy() + np.repeat([0, 480], 5)
        z = csr_array((np.ones(players.size), players.ravel(), np.arange(0, players.size + 1, 10)))
        RidgeCV(np.logspace(2, 5, 10), cv=5).fit(z, frame.y)
        return np.nan

    return fit


def ours(name: str, file: Path) -> Callable[[], float]:
    import shrinkage as sh

    case, frame = CASES[name], pd.read_csv(file)
    if name == "kinship":
        matrix = pd.DataFrame(np.fromfile(file.with_suffix(".kinship")).reshape(len(frame), -1))
        return lambda: sh.lmer(case.formula, frame, relationships={"line": matrix}).criterion
    if name == "herd":
        return lambda: sh.lmer(case.formula, frame, relationships={"animal": sh.Pedigree(frame)}).criterion
    return lambda: sh.lmer(case.formula, frame, residual=case.residual).criterion


def measure(name: str, peer: str, file: Path, args: argparse.Namespace) -> Timing:
    command = [sys.executable, __file__, "--time", peer, name, file]
    if peer not in ("shrinkage", "RidgeCV"):
        if not shutil.which(args.rscript):
            return Timing(error="no R")
        command = [args.rscript, HERE / "structures.R", file, peer, BUDGET, LONG_CALL]
    timing = run_isolated(command, args.limit)
    print(f"{name}, {peer}: {timing}", file=sys.stderr)
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--seed", type=int, default=1, help="redraws the cases")
    parser.add_argument("--limit", type=float, default=120, help="seconds allowed for one fit")
    parser.add_argument("--rscript", default="Rscript", help="the Rscript that has mmrm, nlme and gaston")
    parser.add_argument("--time", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        name, file = args.write
        return CASES[name].draw(np.random.default_rng(args.seed), Path(file)).to_csv(file, index=False)
    if args.time:
        peer, name, file = args.time
        fit = ours(name, Path(file)) if peer == "shrinkage" else ridge(pd.read_csv(file))
        return report_calls(lambda: {"criterion": float(fit())})

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.cases:
            file, peer = Path(folder, f"{name}.csv"), CASES[name].peer
            # Drawn elsewhere, since a child's peak memory starts from its parent's.
            subprocess.run(
                [sys.executable, __file__, "--write", name, file, "--seed", str(args.seed)], check=True
            )
            own = measure(name, "shrinkage", file, args)
            row = [
                name,
                seconds_cell(own, None, args.limit),
                f"{own.peak_bytes / 1e6:,.0f}",
                peer or "",
                "",
                "",
            ]
            if peer:
                theirs = measure(name, peer, file, args)
                gap = theirs.values.get("criterion", np.nan) - own.values.get("criterion", np.nan)
                row[-2:] = seconds_cell(theirs, own, args.limit), f"{gap:.1e}" if np.isfinite(gap) else ""
            rows.append(row)
    print(
        markdown_table(["Case", "Seconds", "Peak MB", "Peer", "Its seconds", "Its criterion less ours"], rows)
    )


if __name__ == "__main__":
    main()
