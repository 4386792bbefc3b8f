"""Redraw Figure 1 of Bao and Booth (2021): the EBLUP's error over the MLE's, from 30,000 fits.

python examples/figure_1.py [--output FOLDER] [--seed N]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import shrinkage as sh

RHOS, DELTAS = range(1, 21), [0, 2, 5, 10, 100]
TITLES = {"RCBD": "RCBD: 21 treatments, 10 blocks", "BIBD": "BIBD: 21 treatments, 30 blocks of 7"}


def simulate(seed, rhos=RHOS):
    rng = np.random.default_rng(seed)
    designs = {"RCBD": sh.designs.rcbd(21, 10, rng=rng), "BIBD": sh.designs.bibd(21, 7, 3, rng=rng)}
    results = {
        name: sh.designs.compare_estimators(book, rhos, DELTAS, rng=rng) for name, book in designs.items()
    }
    return pd.concat(results, names=["design"]).reset_index(0)


def draw(results):
    figure, panels = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
    colours = plt.colormaps["viridis"](np.linspace(0, 0.85, len(DELTAS)))
    for ax, (name, title) in zip(panels, TITLES.items(), strict=True):
        curves = results[results["design"] == name].groupby("delta")
        for (delta, curve), colour, marker in zip(curves, colours, "os^Dv", strict=True):
            rho, ratio, half = curve["rho"], curve["ratio"], 1.96 * curve["ratio_se"]
            ax.plot(rho, ratio, color=colour, marker=marker, markersize=3.5, label=f"{delta:g}")
            ax.fill_between(rho, ratio - half, ratio + half, color=colour, alpha=0.15, linewidth=0)
        ax.set(title=title, xlabel=r"Block variance over error variance, $\rho$", xticks=[1, 5, 10, 15, 20])
        ax.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("MSEP of the EBLUP over that of the MLE")
    panels[0].legend(title=r"Range of the means, $\delta$", frameon=False, loc="lower right")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("figures"), metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=2021)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    results = simulate(args.seed)
    results.to_csv(args.output / "figure-1.csv", index=False)
    draw(results).savefig(args.output / "figure-1.png", dpi=150)
    shown = results[results["rho"].isin([1, 5, 20])]
    print(shown.pivot(index=["design", "rho"], columns="delta", values="ratio").round(3))
    print(f"Wrote figure-1.png and figure-1.csv to {args.output}")


if __name__ == "__main__":
    main()
