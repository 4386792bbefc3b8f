"""Which of a table's columns hold the animals and their parents."""

import re
from collections.abc import Sequence
from typing import Any

from shrinkage.core.errors import ShrinkageError, check_column, listing
from shrinkage.tables.spelling import folded

# In order of preference.
WORDS = {
    "animal": "animal id individual indiv ind iid progeny offspring child calf line genotype label name",
    "sire": "sire father dad pat male maleparent parent1 par1",
    "dam": "dam mother mum mom mat female femaleparent parent2 par2",
}


def heading_for(role: str, names: Sequence[Any]) -> Any:
    """The name that reads as this role, such as "Father_ID" for a sire, or None."""
    spelled = {re.sub(r"[\W_]", "", folded(str(name))): name for name in reversed(names)}
    forms = (form for word in WORDS[role].split() for form in (word, f"{word}id", f"id{word}"))
    return next((spelled[form] for form in forms if form in spelled), None)


def pedigree_columns(
    names: Sequence[Any], animal: Any = None, sire: Any = None, dam: Any = None
) -> list[Any]:
    """Those that are given, then those known by their names and, in a table of three, the rest in order."""
    given = {"animal": animal, "sire": sire, "dam": dam}
    chosen = {role: name for role, name in given.items() if name is not None}
    for name in chosen.values():
        check_column(name, names)
    if len(set(chosen.values())) < len(chosen):
        raise ShrinkageError("A pedigree's animal, sire and dam must be three different columns.")
    for role in WORDS:
        free = [name for name in names if name not in chosen.values()]
        if role not in chosen and (found := heading_for(role, free)) is not None:
            chosen[role] = found
    lacking = [role for role in WORDS if role not in chosen]
    # Beside a column called "sire", one that is not called "dam" may well be a grandsire or a herd.
    one_parent = ("sire" in lacking) != ("dam" in lacking) and sire is None and dam is None
    if lacking and (len(names) != 3 or one_parent):
        role = lacking[-1] if one_parent else lacking[0]
        raise ShrinkageError(
            f"Cannot tell which of the pedigree's columns ({listing(names, 8)}) holds the {role}. "
            f"Call it {role!r}. A pedigree needs an animal, a sire and a dam, though parents may be empty."
        )
    rest = iter([name for name in names if name not in chosen.values()])
    return [chosen[role] if role in chosen else next(rest) for role in WORDS]
