"""Whatever the members, covariance or residual, the outcome is a sound coding or a ShrinkageError."""

import random
from datetime import time

import numpy as np
import pandas as pd

from shrinkage import ShrinkageError
from shrinkage.formula import model_frame, parse, parse_residual

DATA = pd.DataFrame(
    {
        "x": [0.5, 1, 2, np.nan, 4, 0, 9, -3],
        "k": [0, 1, 2, 5] * 2,
        "g": list("aaaabbbb"),
        "w": ["W1", "W2", "W10", "", "W1", None, "W3", "W2"],
        "b": [True, False] * 4,
        "m": [1, "a", 2.5, None, "1", 7, True, " "],
        "o": pd.Categorical(list("uvwzuvwz"), list("wvuzy"), ordered=True),
        "c": pd.Categorical([3, 1, None, 2] * 2),
        "d": pd.date_range("2024-01-01", periods=8, tz="UTC"),
        "t": pd.to_timedelta(range(8), "h"),
        "h": [time(hour) for hour in (1, 2, 3, 5)] * 2,
        "p": pd.period_range("2024-01", periods=8, freq="M"),
        "n": np.nan,
        "i": [1, np.inf, -np.inf, 1e300] * 2,
    }
)
ODD = ["0", "1", "-1", "1e999", "'a'", "TRUE", "pi", "c(1, 2)", "."]
WRAPPERS = ["factor({})", "I({} / 2)", "log({})", "poly({}, 2)", "({})", "0 + {}", "{} > 1", "mm({})"]
NAMES = ["us", "diag", "cs", "ar1", "ar1", "car1", "hetar1", "homcs", "csh", ""]
OPTIONS = ["", "", "", "", ", hom = FALSE", ", hom = T", ", k"]
CASES = 500


def piece(rng):
    chance = rng.random()
    if chance < 0.75:
        return rng.choice(list(DATA))
    if chance < 0.8:
        return rng.choice(ODD)
    if chance < 0.9:
        return rng.choice(WRAPPERS).format(piece(rng))
    return piece(rng) + rng.choice([":", ":", "/", " + ", " | ", " || "]) + piece(rng)


def damaged(text, rng):
    if rng.random() < 0.9:
        return text
    place = rng.randrange(len(text))
    return text[:place] + rng.choice(["", *"(),|=:`"]) + text[place + 1 :]


def term(rng):
    a, b, c, d = (piece(rng) for _ in range(4))
    group = rng.choice([a, f"mm({a}, {b})", f"mm({a}, {b}, weights = c({c}, {rng.choice(['x', '-1'])}))"])
    effects = rng.choice(["1", d, f"0 + {d}", f"0 + factor({d})"])
    return damaged(f"{rng.choice([*NAMES, '', ''])}({effects} | {group}{rng.choice(OPTIONS)})", rng)


def residual(rng):
    a, b, c = (piece(rng) for _ in range(3))
    name, option = rng.choice(NAMES), rng.choice(OPTIONS)
    forms = [
        f"{name}({a}{option})",
        f"{name}({a} | {b}{option})",
        f"ar1({a}):ar1({b})",
        f"ar1({a}):ar1({b}) | {c}",
    ]
    return damaged(rng.choice(forms), rng)


def test_terms():
    rng, coded = random.Random(0), 0
    for text in (term(rng) for _ in range(CASES)):
        try:
            frame = model_frame(parse(f"~ {text}"), DATA)
        except ShrinkageError:
            continue
        coded += 1
        design, again = frame.design, frame.coding.apply(DATA.iloc[frame.rows])[0]
        np.testing.assert_equal(
            (again.z, again.codes, again.shares), (design.z, design.codes, design.shares), text
        )
        for grouping, codes, shares in zip(frame.coding.groupings, design.codes, design.shares, strict=True):
            assert 0 <= codes.min() <= codes.max() < len(grouping.levels), text
            assert shares is None or np.isfinite(shares).all(), text
            assert len(grouping.patterns) == len(grouping.blocks), text
    assert coded > CASES / 20


def test_residuals():
    rng, coded = random.Random(0), 0
    for text in (residual(rng) for _ in range(CASES)):
        try:
            frame = model_frame(parse("~ 1"), DATA, residual=parse_residual(text))
        except ShrinkageError:
            continue
        coded += 1
        rows, again = frame.residual, frame.residual_coding.apply(DATA.iloc[frame.rows])
        np.testing.assert_equal(
            (again.times, again.visits, again.subjects), (rows.times, rows.visits, rows.subjects), text
        )
        assert np.isfinite(rows.times).all(), text
        assert set(rows.visits) == set(range(len(rows.levels))), text
        assert len(frame.residual_coding.apply(DATA[:0]).visits) == 0, text
    assert coded > CASES / 20
