"""The files in samples/, which every later release must open, and the answers that each must give.

NAME.shrinkage has NAME.json beside it: a list of questions, each with the table that it `gives`. A question
names what to `ask`, such as "ratings.table", and perhaps the arguments to call it `with` and the `columns` to
keep. Add samples with `add_sample`. Never write one again.
"""

import json
from pathlib import Path

import pandas as pd

import shrinkage as sh
from shrinkage.tables.files.writing import flattened, to_json

SAMPLES = Path(__file__).parent / "samples"


def answer(result, question):
    for name in question["ask"].split("."):
        result = getattr(result, name)
        if callable(result):
            result = result(**question.get("with", {}))
    table = pd.DataFrame(result)
    table = flattened(table[question["columns"]] if "columns" in question else table)
    return json.loads(to_json(dict(table.items())))


def add_sample(name, result, questions, rows=False):
    """The answers are those of the result itself, and not of its file."""
    if not (path := SAMPLES / f"{name}.shrinkage").exists():
        sh.save(result, path, rows=rows)
        lines = [json.dumps(question | {"gives": answer(result, question)}) for question in questions]
        path.with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
