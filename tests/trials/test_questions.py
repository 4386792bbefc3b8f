"""`trial` stops at a layout that it was not told of, and at no sound one."""

import re
import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest
from simulated_trials import crossed, harvest, in_small_blocks

import shrinkage as sh
from shrinkage.cli import main

SITES = {"gen": 2, "site": 5, "gen:site": 1.5, "site:block": 1}


def asked(data, **options):
    with pytest.raises(sh.ShrinkageError, match="none of these") as caught:
        sh.trial(data, **options)
    return str(caught.value)


def test_george_wheat(agridat):
    data = agridat("george_wheat")
    assert "environment=['loc', 'year']" in asked(data)
    pooled = sh.lmer("yield ~ (1 | gen) + (1 | block)", data).ranef("gen").estimate
    result = sh.trial(
        data.assign(env=data["loc"] + data["year"].astype(str)), environment="env", one_variance=True
    )
    assert pooled.max() == pytest.approx(2446, abs=1)
    assert result.estimate[pooled.idxmax()] - result.prior.mean == pytest.approx(1246, abs=1)
    assert len(result.estimate.nlargest(10).index.difference(pooled.nlargest(10).index)) == 8


def test_omer_sorghum(agridat):
    data = agridat("omer_sorghum")
    for options in ({}, {"replicate": "env"}):
        message = asked(data, block="rep", **options)
        assert "environment='env'" in message
        assert "replicate='env'" not in message
    result = sh.trial(data, block="rep", environment="env", one_variance=True)
    assert result.heritability == pytest.approx(0.20, abs=0.005)
    assert "residual variances clearly differ" in result.notes[-1]
    several = sh.trial(data, replicate="rep", environment="env")
    extremes = several.environments()["fitted_variance"].agg(["min", "max"])
    assert extremes.tolist() == pytest.approx([425, 70_420], rel=2e-3)


def test_besag_met(agridat):
    data = agridat("besag_met")
    assert "environment='county'" in asked(data)
    assert "environment='county'" in asked(data, replicate="rep")
    assert "replicate='rep'" in asked(data, environment="county")
    result = sh.trial(data, replicate="rep", environment="county")
    assert result.prior.variance == pytest.approx(36.7, abs=0.05)


def test_yates_oats(agridat):
    data = agridat("yates_oats")
    for options in ({}, {"replicate": "nitro"}):
        formula = shlex.split(re.search(r"'gen' on whole plots: (.*) \(in", asked(data, **options))[1])[-1]
        contrasts = sh.lmer(formula, data).marginal_means("gen").contrasts
        assert contrasts["se"].to_numpy() == pytest.approx(7.08, abs=0.005)
    averaged = sh.trial(data, subsamples=True)
    assert averaged.average_sed["gls"] == pytest.approx(7.08, abs=0.005)
    assert averaged.classical[["statistic", "df", "den_df"]].tolist() == pytest.approx(
        [1.485, 2, 10], abs=1e-3
    )


def test_grover_subsamples(agridat):
    data, names = agridat("grover_rcb_subsample"), {"response": "tiller", "treatment": "trt"}
    for message in (asked(data, **names), asked(data, **names, replicate="unit")):
        assert "subsamples=True" in message
    assert "too alike" in asked(data.drop(columns="unit"), **names)
    assert sh.trial(data, **names, subsamples=True).average_sed["gls"] == pytest.approx(4.96, abs=0.005)


def test_durban_has_intervals_for_its_own_two_blocks(agridat):
    table = sh.trial(agridat("durban_rowcol"), block="rep").table
    assert table["se"].to_numpy() == pytest.approx(0.20, abs=0.01)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("kling_augmented", {"response": "tsw"}),
        ("stroup_nin", {"block": "rep"}),
        ("burgueno_alpha", {"replicate": "rep"}),
        ("cochran_lattice", {"response": "y", "treatment": "trt", "block": "col", "replicate": "rep"}),
    ],
)
def test_sound_real_trials_go_through(agridat, name, options):
    assert sh.trial(agridat(name), **options).design.environments == 1


def sites(rng, t=12, count=4, blocks=3):
    return harvest(crossed(site=count, block=blocks, gen=t), SITES, rng)[0]


def own_block_labels(rng):
    return sites(rng).assign(block=lambda d: 10 * d["site"] + d["block"])


def changing_entries(rng):
    plots = crossed(year=5, site=3, block=3, gen=30).query("0 <= gen - 4 * year < 14")
    return harvest(plots, {"gen": 2, "year:site": 5, "gen:year:site": 1}, rng)[0]


def lattices(rng):
    plots = in_small_blocks(crossed(site=3, rep=2, gen=20), 4, rng)
    return harvest(plots, SITES | {"site:rep:block": 1}, rng)[0]


def shared_checks(rng):
    plots = crossed(site=4, block=3, gen=20)
    return harvest(
        plots.assign(gen=plots["gen"].where(plots["gen"] < 2, plots.index.to_series())), SITES, rng
    )[0]


def samples(rng):
    return harvest(crossed(block=4, gen=8, plant=3), {"gen": 2, "block": 1, "gen:block": 1.5}, rng)[0]


def sampled_lattice(rng, t=24):
    plots = in_small_blocks(crossed(rep=3, gen=t), 4, rng).merge(crossed(plant=3), how="cross")
    return harvest(plots, {"gen": 2, "rep:block": 2, "rep:gen": 1}, rng)[0]


def sampled_sites(rng):
    return harvest(crossed(site=3, block=3, gen=8, plant=2), SITES | {"site:block:gen": 1}, rng)[0]


def numbered_plots(rng):
    plots = crossed(block=4, gen=8, plant=2).drop(columns="plant").eval("plot = 100 * block + gen")
    return harvest(plots, {"gen": 2}, rng)[0]


def split_plot(rng):
    effects = {"gen": 2, "block": 1, "water": 20, "block:water": 1}
    return harvest(crossed(block=3, water=2, gen=3), effects, rng)[0]


def unblocked_factorial(rng):
    plots = crossed(gen=4, water=2, pot=3).drop(columns="pot")
    return harvest(plots, {"gen": 2}, rng)[0].assign(**{"yield": lambda d: d["yield"] + 3 * d["water"]})


def unnamed(make):
    return lambda rng: make(rng).rename(columns={"site": "a", "year": "b"})


HIDDEN = {
    "sites": (sites, {}, "environment='site'"),
    "two small sites": (lambda rng: sites(rng, 3, 2, 2), {}, "environment='site'"),
    "sites under any heading": (unnamed(sites), {}, "environment='a'"),
    "sites with lost plots": (
        lambda rng: unnamed(sites)(rng).sample(frac=0.75, random_state=rng),
        {},
        "t='a'",
    ),
    "sites as replicates": (unnamed(sites), {"replicate": "a"}, "environment='a'"),
    "sites as samples": (sites, {"subsamples": True}, "environment='site'"),
    "sites with their own block labels": (own_block_labels, {}, "environment='site'"),
    "the same under any heading": (unnamed(own_block_labels), {}, "environment='a'"),
    "years and sites": (changing_entries, {}, "environment=['site', 'year']"),
    "years and sites under any headings": (unnamed(changing_entries), {}, "environment=['a', 'b']"),
    "years left out": (changing_entries, {"environment": "site"}, "environment=['site', 'year']"),
    "lattices": (lattices, {}, "environment='site'"),
    "lattices under any heading": (unnamed(lattices), {"replicate": "rep"}, "environment='a'"),
    "lattices without their replicates": (lattices, {"environment": "site"}, "replicate='rep'"),
    "sites that share only checks": (shared_checks, {}, "environment='site'"),
    "samples": (samples, {}, "subsamples=True"),
    "samples with no number": (lambda rng: samples(rng).drop(columns="plant"), {}, "subsamples=True"),
    "samples in unequal numbers": (lambda rng: samples(rng).sample(frac=0.8, random_state=rng), {}, "s=True"),
    "samples that share a plot number": (numbered_plots, {}, "same plot number"),
    "samples in a small lattice": (lambda rng: sampled_lattice(rng, 12), {}, "'rep', subsamples=True)"),
    "samples in a lattice": (sampled_lattice, {}, "subsamples=True)"),
    "the same without its replicates": (sampled_lattice, {"subsamples": True}, "(replicate='rep')"),
    "samples at sites": (sampled_sites, {}, "(environment='site', subsamples=True)"),
    "rows entered twice": (lambda rng: pd.concat([sites(rng, count=1)] * 2), {}, "subsamples=True"),
    "a small split plot": (split_plot, {}, "(1 | block) + (1 | block:water)"),
    "a factorial with no blocks": (unblocked_factorial, {"block": None}, "factor(gen) * factor(water)'"),
    "sites as blocks": (sites, {"block": "site"}, "environment='site', block='block'"),
    "blocks left out": (lambda rng: sites(rng, count=1), {"block": None}, "block='block'"),
}


@pytest.mark.parametrize("kind", HIDDEN)
def test_a_hidden_layout_is_asked_about(kind):
    make, options, answer = HIDDEN[kind]
    for seed in range(5):
        assert answer in asked(make(np.random.default_rng(seed)), **options)


def follow(line, arguments):
    """The command that a line of a question leads to, if any does."""
    if formula := re.search(r": shrinkage (.*) \(in Python", line):
        return shlex.split(formula[1])
    if not (offer := re.search(r": (--.*?) \(", line)):
        return None
    replaced = re.search(r"in place of (?:the |--)(.*)", line)
    kept = [option for option in arguments if not (replaced and option.startswith(f"--{replaced[1]}"))]
    return ["trial", "FILE", *kept, *shlex.split(offer[1])]


@pytest.mark.parametrize(
    "kind",
    ["sites", "sites as replicates", "sites as blocks", "years left out", "blocks left out", "samples"],
)
def test_every_offer_can_be_pasted(kind, tmp_path, capsys):
    def run(command):
        with pytest.raises(SystemExit) as stop:
            main([str(tmp_path / "plots.csv") if word == "FILE" else word for word in command])
        return stop.value.code, capsys.readouterr().err

    make, options, _ = HIDDEN[kind]
    make(np.random.default_rng(0)).to_csv(tmp_path / "plots.csv", index=False)
    arguments = [f"--{name}={value}" if value else f"--no-{name}" for name, value in options.items()]
    lines = run(["trial", "FILE", *arguments])[1].splitlines()
    commands = list(filter(None, (follow(line, arguments) for line in lines[1:])))
    assert len(commands) >= 2
    for command in commands:
        status, message = run(command)
        assert status == 0, (command, message)


def test_a_factorial_at_sites_has_each_term_once():
    plots = crossed(site=3, water=2, gen=12)
    data = harvest(plots, {"gen": 2, "water": 9}, np.random.default_rng(0))[0]
    message = asked(data, environment="site", block=None)
    assert "factor(water) + (1 | site) + (1 | site:gen) + (1 | site:water)'" in message
    assert "split plot" not in message


def test_what_is_scored_on_each_sample_does_not_stop_a_trial():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        data = sampled_lattice(rng).eval("block = 10 * rep + block")
        data = data.assign(score=rng.integers(3, size=len(data)), diseased=rng.random(len(data)) < 0.05)
        assert sh.trial(data, subsamples=True).design.plots == 72


def test_samples_that_share_a_place_in_the_field_are_offered():
    plots = crossed(block=3, gen=8, sample=2).eval("row = block").eval("col = (gen + block) % 8")
    data = harvest(plots, {"gen": 2}, np.random.default_rng(0))[0]
    assert "subsamples=True" in asked(data, row="row", column="col")
    assert "the same row and column" in asked(data.drop(columns="sample"), row="row", column="col")


def test_a_strip_plot_is_offered_and_does_not_hide_behind_a_covariate():
    plots = crossed(block=3, gen=6, nitro=3)
    data = harvest(plots, {"gen": 2, "block:gen": 2}, np.random.default_rng(0))[0]
    data["yield"] += 10 * data["nitro"]
    assert "(1 | block:gen) + (1 | block:nitro)'" in asked(data)
    assert "too alike to be separate plots" in asked(data, covariates="nitro")


def test_there_is_a_way_to_say_no():
    data = sites(np.random.default_rng(0))
    assert "--no-replicate (replicate=False)" in asked(data)
    assert "--as-given (as_given=True)" in asked(data, replicate="site")
    assert sh.trial(data, replicate=False).design.blocks == 3
    assert sh.trial(data, replicate="site", as_given=True).design.blocks == 12


def book(plan, *sizes):
    return cache(lambda: plan(*sizes, rng=0).rename(columns={"treatment": "gen"}))


SOUND = {
    "complete blocks": lambda: crossed(block=6, gen=8),
    "a block at each site": lambda: crossed(block=4, gen=8).eval("site = block"),
    "a repeated control": lambda: crossed(block=4, gen=9).assign(gen=lambda d: d["gen"].clip(2)),
    "two plots of each in a block": lambda: crossed(block=3, gen=12).eval("gen = gen // 2"),
    "bibd": book(sh.designs.bibd, 7, 3),
    "alpha": book(sh.designs.alpha, 12, 4, 3),
    "row-column": book(sh.designs.row_column, 12, 3, 3),
    "augmented": book(sh.designs.augmented, 20, 3, 4),
    "partially replicated": book(sh.designs.partially_replicated, 24, 12, 4),
}


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_trial_is_not_stopped_by_its_other_columns(kind):
    plan = SOUND[kind]()
    for seed in range(5):
        rng = np.random.default_rng(seed)
        data = harvest(plan, {"gen": 2, "block": 2}, rng)[0].sample(frac=1, random_state=rng)
        gen, block = (pd.factorize(data[name])[0] for name in ("gen", "block"))
        data = data.assign(
            year=2000 + gen % 3,  # of release
            location="Aberdeen",
            harvested=block % 2,
            lodged=data["yield"] > data["yield"].median(),
            score=rng.integers(3, size=len(data)),
        )
        assert sh.trial(data).design.plots == len(data)


@pytest.mark.parametrize("kind", ["alpha", "row-column", "augmented", "partially replicated"])
def test_field_books_go_straight_in(kind):
    plan = SOUND[kind]()
    data, truth = harvest(plan, {"gen": 4, "row": 2, "column": 2}, np.random.default_rng(0), noise=0.5)
    result = sh.trial(
        data, replicate="replicate", row="row", column="column", checks=plan.attrs.get("checks")
    )
    true = pd.Series(truth["gen"], data.groupby("gen").size().index)
    assert result.estimate.corr(true) > 0.9
