"""Redraw Figures 2 to 6 of Bao and Booth (2021), and print their Table 1.

    python examples/premier_league.py RESULTS.csv [MORE.csv ...] [--output FOLDER]

The paper's numbers need the Premier League's seasons 2000-01 to 2017-18. Other results work too. With
no file, the script uses the three bundled seasons.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

import shrinkage as sh

PAPER_SEASONS = range(2001, 2018)
MODELS = ["home-away", "home-away-map", "home-only", "home-only-map"]
BLUE, ORANGE, GREY = "#14507a", "#c2571a", "#8a8a8a"


def first_seven(season):
    """The season with every result but each team's first seven home games hidden."""
    early = season.groupby("home").cumcount() < 7
    return season.assign(**{side: season[side].where(early) for side in ("home_goals", "away_goals")})


def team_axes(labels, title, xlabel):
    _, ax = plt.subplots(figsize=(7.5, 6.5))
    ax.set_yticks(range(len(labels)), labels)
    ax.set(title=title, xlabel=xlabel, ylim=(len(labels) - 0.4, -0.6))
    ax.axvline(0, color=GREY, linewidth=0.8)
    return ax, np.arange(len(labels))


def figure_2(early, final):
    ratings = early.ratings().table.sort_values("estimate", ascending=False)
    labels = [f"{team} ({final.loc[team, 'rank']})" for team in ratings.index]
    ax, rows = team_axes(labels, f"Team effects in {early.season}, by their sum (final place)", "Goals")
    ax.barh(rows - 0.2, ratings["home"], 0.4, color=BLUE, label="Home effect")
    ax.barh(rows + 0.2, ratings["away"], 0.4, color=ORANGE, label="Away effect")
    return ax


def figure_3(early, final):
    actual = final["goal_difference"].sort_values(ascending=False)
    table = early.standings().loc[actual.index]
    ax, rows = team_axes(actual.index, f"Goal differences in {early.season}", "Goals for minus goals against")
    ax.grid(axis="y", color="#eeeeee")
    ax.plot(actual, rows, "o", color=BLUE, label="End of season")
    ax.plot(table["expected_goal_difference"], rows, "D", color=ORANGE, fillstyle="none", label="Predicted")
    ax.plot(table["goal_difference"], rows, "x", color=GREY, label="Games used in the fit")
    return ax


def figure_4(tests):
    _, ax = plt.subplots(figsize=(7.5, 4.5))
    for name, test in tests.items():
        rmsep = test.scores["rmsep"].drop("overall")
        style, colour = "o-" if name.endswith("map") else "s--", BLUE if "away" in name else ORANGE
        ax.plot(rmsep.index.astype(int), rmsep, style, color=colour, markersize=4, label=name)
    ax.set(title="Error in goal difference, after seven home games", xlabel="Season", ylabel="RMSEP")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def bars_and_points(bars, points, labels, **text):
    _, ax = plt.subplots(figsize=(6.5, 4))
    ax.bar(bars.index, bars, color="#9cc3de", label=labels[0])
    ax.plot(points.index, points, "o-", color=ORANGE, label=labels[1])
    ax.set(xticks=bars.index, **text)
    return ax


def figure_5(games, team):
    check = sh.league.poisson_check(games, team)
    labels = [f"Observed, {check.games} games", f"Poisson, mean {check.mean:.2f}"]
    table = check.table
    return bars_and_points(
        table["observed"],
        table["poisson"],
        labels,
        title=check.title,
        xlabel="Goals",
        ylabel="Share of games",
    )


def figure_6():
    table, title = sh.league.skellam_table(2, 1).loc[-5:8], "A Poisson(2) count minus a Poisson(1) count"
    labels = ["Exact (Skellam)", "Normal"]
    return bars_and_points(
        table["skellam"], table["normal"], labels, title=title, xlabel="Difference", ylabel="Probability"
    )


def table_1(test):
    letters = {"draw": "D", "away": "L", "home": "W"}
    table = test.confusion.loc[list(letters), list(letters)].rename(index=letters, columns=letters)
    table["Total"] = table.sum(axis=1)
    table.loc["Total"] = table.sum()
    return table.rename_axis(index="Actual", columns="Predicted")


def report(tests):
    test = tests["home-away"]
    print("Table 1", *test.facts, table_1(test), "", sep="\n")
    rows = {
        name: {
            **each.scores.loc["overall", ["rmsep", "rps", "rank_error"]],
            "draw_accuracy": each.thresholds([0.25])["draw_accuracy"].iloc[0],
        }
        for name, each in tests.items()
    }
    print(pd.DataFrame(rows).T.round(4), test.rankings.round(3), test.pools(), sep="\n\n")
    shares = (test.confusion.sum(axis=1) / len(test.games)).round(3)
    rounded = (shares["home"] + 1.5 * shares["away"] + (2 / 3 + 3 * 2 / 3) * shares["draw"]) / 3
    print(f"\nRandom picks, if a third of draws are 0-0: {test.pools(1 / 3).expected['random']:.4f}")
    print(f"The same, from frequencies rounded to three places as in the paper: {rounded:.3f}")
    print(f"The threshold that best matches the number of draws: {test.best_threshold()}")
    last = test.scores.iloc[-2]
    print(f"Season {last.name}: rank error {last.rank_error:.3f}, correlation {last.rank_correlation:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--output", type=Path, default=Path("figures"), help="the folder for the figures")
    options = parser.parse_args()

    games = sh.league.read(options.files or sh.example())
    years = sorted(games["season"].unique())
    seasons = [year for year in years if year in PAPER_SEASONS] or years
    models = MODELS if len(years) > 1 else MODELS[::2]
    seasons = [year for year in seasons if year > years[0]] or years
    tests = {name: sh.league.backtest(games, name, seasons, "first-7") for name in models}
    report(tests)

    last = games[games["season"] == seasons[-1]]
    early = sh.league.fit(first_seven(last), "home-away")
    final = sh.league.fit(last, "home-away").standings()
    team = next((t for t in final.index if t in ("Man United", "Manchester United")), final.index[0])
    print("", early.ratings().table[["home", "away"]].round(3), sep="\n")
    goals = games[games["season"].between(seasons[0] - 1, seasons[-1])]

    plt.rcParams.update({"text.parse_math": False, "figure.constrained_layout.use": True})
    drawn = [
        figure_2(early, final),
        figure_3(early, final),
        figure_4(tests),
        figure_5(goals, team),
        figure_6(),
    ]
    options.output.mkdir(parents=True, exist_ok=True)
    for number, ax in enumerate(drawn, start=2):
        ax.legend(loc="lower right" if number <= 4 else "upper right")
        ax.spines[["top", "right"]].set_visible(False)
        ax.figure.savefig(options.output / f"figure-{number}.png", dpi=110)
        plt.close(ax.figure)
    print(f"\nFigures 2 to 6 are in {options.output}.")


if __name__ == "__main__":
    try:
        main()
    except sh.ShrinkageError as error:
        raise SystemExit(f"Error: {error}") from None
