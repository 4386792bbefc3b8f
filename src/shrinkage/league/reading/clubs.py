"""Whether two names mean one club. Used only to refuse and suggest, never to rename."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

import numpy as np

_FORMS = (
    "fc afc cf sc ac as ss ssc us sv vfb vfl tsg fk sk bk if cd ud rc rcd ogc wfc gfc club calcio the and de"
)
LEGAL_FORMS = frozenset(_FORMS.split())
RESERVES = frozenset(["b", "ii", "u21", "u23", "reserves", "jong"])
SHORT_WORDS = {"utd": "united", "st": "saint", "rvs": "rovers", "ath": "athletic", "munchen": "munich"}
NICKNAMES = {
    "spurs": "tottenham",
    "tottenham hotspur": "tottenham",
    "wolves": "wolverhampton",
    "wolverhampton wanderers": "wolverhampton",
    "man u": "manchester united",
    "qpr": "queens park rangers",
    "wba": "west bromwich",
    "west bromwich albion": "west bromwich",
    "mk dons": "milton keynes dons",
    "hearts": "heart of midlothian",
    "hibs": "hibernian",
    "psg": "paris saint germain",
    "paris sg": "paris saint germain",
    "internazionale": "inter",
    "inter milan": "inter",
}


class Likeness(IntEnum):
    NONE = 0
    PARTIAL = 1  # Leeds and Leeds United; but also Dundee and Dundee United.
    SAME = 2  # Man Utd and Manchester United FC.


def is_whole_league(teams: np.ndarray) -> bool:
    """Whether a 2 x games array of teams has enough games for every team of the league to have appeared."""
    appearances = np.unique(teams, return_counts=True)[1]
    return len(appearances) >= 4 and bool(np.median(appearances) >= 3)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """A name's words without accents or punctuation, and apart from them its forms such as FC."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    letters = re.sub("[\u0300-\u036f.'\u2019]", "", letters)
    words = [SHORT_WORDS.get(word, word) for word in re.split(r"[-\s&/,_()]+", letters) if word]
    core = " ".join(word for word in words if word not in LEGAL_FORMS) or name
    return tuple(NICKNAMES.get(core, core).split()), LEGAL_FORMS.intersection(words)


def likeness(one: str, other: str) -> Likeness:
    (short, forms), (long, other_forms) = sorted([words_of(one), words_of(other)], key=lambda n: len(n[0]))
    if RESERVES.intersection(short) != RESERVES.intersection(long):
        return Likeness.NONE
    if len(short) == len(long) and set(short) & set(long) and all(map(_is_same_word, short, long)):
        return Likeness.SAME if forms <= other_forms or other_forms <= forms else Likeness.PARTIAL
    if all(any(_is_same_word(word, full) for full in long) for word in short):
        return Likeness.PARTIAL
    return Likeness.NONE


def _is_same_word(one: str, other: str) -> bool:
    """Equal, or one shortens the other as Man or Nott'm does."""
    if one[:3] != other[:3]:
        return False
    short, long = sorted([one, other], key=len)
    letters = iter(long)
    return short == long or (
        long.isalpha() and len(long) - len(short) >= 2 and all(letter in letters for letter in short)
    )
