import re

import numpy as np
import pandas as pd
import pytest

from shrinkage import ShrinkageError
from shrinkage.formula import condition, condition_columns

DATA = pd.DataFrame(
    {
        "season": [2023, 2024, 2024, 2025],
        "label": ["2023", "2024", "2024", "999"],
        "team": ["Spurs", "Nott'm", "Spurs", None],
        "x": [1.0, np.nan, 3.0, 4.0],
        "single": np.float32([0.1, 0.2, 0.1, 0.3]),
        "id": [2**62, 2**62 + 1, 0, 0],
        "home": [True, False, True, False],
        "spelled": ["TRUE", "false", "True", None],
        "kickoff": pd.to_datetime(
            ["2024-05-01 15:00", "2024-05-02 00:00", "2024-04-30 20:00", None], utc=True
        ),
        "day": ["2024-05-01", "2024-05-02", "2024-04-30", None],
        "british": ["01/05/2024"] * 4,
        "dose": pd.Categorical(["low", "high", "mid", "low"], ["low", "mid", "high"], ordered=True),
    },
    index=[5, 5, 7, 9],
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("season == 2024 & team != 'Spurs'", "FTFF"),
        ("season == 2024 and not team == 'Spurs'", "FTFF"),
        ("!home | season < 2024 & x > 5", "FTFT"),
        ("x > 2 or home", "T?TT"),
        ("x > 2 && home", "FFTF"),
        ("!(x > 2)", "T?FF"),
        ("1 < x <= 3", "F?TF"),
        ("log(x) * 2 >= season - 2022", "F?TF"),
        ("x > -1", "T?TT"),
        ('team == "Nott\'m"', "FTF?"),
        (r"team == 'Nott\'m'", "FTF?"),
        ("team in ['Spurs', 'Leeds']", "TFT?"),
        ("season %in% c(2023, 2025)", "TFFT"),
        ("season not in (2023, 2025)", "FTTF"),
        ("season in (2023)", "TFFF"),
        ("label == 2024", "FTTF"),
        ("label in [2024, 999]", "FTTT"),
        ("label > 2023", "FTTF"),
        ("label > '2023'", "FTTF"),
        ("season == '2024'", "FTTF"),
        ("season == label", "TTTF"),
        ("single == 0.1", "TFTF"),
        (f"id == {2**62 + 1}", "FTFF"),
        ("home == TRUE", "TFTF"),
        ("spelled", "TFT?"),
        ("spelled == False", "FTF?"),
        ("kickoff == '2024-05-01'", "TFF?"),
        ("kickoff <= '2024-05-01'", "TFT?"),
        ("kickoff > '2024-05-01 14:00'", "TTF?"),
        ("kickoff in ['2024-05-01', '2024-05-02']", "TTF?"),
        ("day >= '2024-05-01'", "TTF?"),
        ("dose >= 'mid'", "FTTF"),
    ],
)
def test_conditions(text, expected):
    answers = [{"T": True, "F": False, "?": None}[letter] for letter in expected]
    pd.testing.assert_series_equal(condition(text, DATA), pd.Series(answers, DATA.index, "boolean"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("team == 3", "is not a number"),
        ("season == 'last'", "'last' is not a number"),
        ("kickoff > 2024-05-01", "in quotes"),
        ("kickoff > '1/5/2024'", "is not a date"),
        ("british > '2024-04-01'", "'01/05/2024' is not a date"),
        ("dose > 'medium'", "not among the levels"),
        ("season = 2024", "Write =="),
        ("team == Spurs", "no column 'Spurs'"),
        ("'team' == 'Spurs'", "reads no column"),
        ("season", "not true or false"),
        ("season == 2023 | 2024", "not true or false"),
        ("season == [2023, 2024]", "several values"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ShrinkageError, match=re.escape(message)):
        condition(text, DATA)


def test_columns():
    assert condition_columns("log(x) > 1 & `my team` in ['a', 'b'] | x < 0") == ("x", "my team")
