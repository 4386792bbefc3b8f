"""Whatever is done to a good file, the readers return a table or raise a ShrinkageError."""

import datetime
import decimal
import gzip
import io
import random
from contextlib import suppress

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shrinkage as sh
from shrinkage.tables.files import read_table, writing

ROWS = [
    ["Season", "Date", "Home", "Away", "FTHG", "FTAG", "B365H", "B365D", "B365A", "home_xg"],
    *(
        ["2023/24", f"{13 + k}/08/2023", home, away, str(k % 3), "1", "2.1", "3.4", "3.5", "1.25"]
        for k, (home, away) in enumerate(["AB", "CD", "AC", "BD", "DA", "CB"])
    ),
]
CELLS = [
    "",
    " ",
    "NA",
    "-",
    "Total",
    "1e999",
    "-1",
    "0",
    "9" * 25,
    "1,5",
    "1.234",
    "12%",
    "$3",
    "²",
    "٣",
    "inf",
]
CELLS += [
    "2-1",
    "P-P",
    "Score",
    "Div",
    "Date",
    "TBD",
    "31/02/2023",
    "0001-01-01",
    "9999-12-31",
    "45000",
    "20230813",
]
CELLS += [
    "13 Aug",
    "2023-08-13T25:00+99",
    "99/00",
    '"',
    "\n",
    ",",
    ";",
    "\t",
    "'=1",
    "é",
    "e\u0301",
    "TRUE",
    "1e",
]
VALUES = [
    True,
    1.5,
    -1e300,
    2**63 - 1,
    b"\xff",
    [1],
    {"a": 1},
    None,
    decimal.Decimal("1.5"),
    datetime.time(3),
]
VALUES += [datetime.date(1, 1, 1), datetime.datetime(9999, 1, 1), datetime.timedelta(1)]


def mistyped(rng):
    rows = [list(row) for row in ROWS]
    for _ in range(rng.randint(0, 4)):
        at, cell = rng.randrange(len(rows[0])), rng.choice(CELLS)
        for row in rng.choice([[rng.choice(rows)], rows[1:]]):
            row[at] = rng.choice([cell, cell, row[at] + cell])
    return rows


def delimited(rng):
    content = "\n".join(map(rng.choice(",;\t").join, mistyped(rng)))
    content = content.encode(rng.choice(["utf-8", "utf-8", "utf-16", "cp1252"]), "replace")
    return gzip.compress(content, mtime=0) if rng.random() < 0.1 else content


def workbook(rng):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in mistyped(rng):
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def parquet(rng):
    header, *rows = mistyped(rng)
    columns, content = [pa.array(column) for column in zip(*rows, strict=True)], io.BytesIO()
    at = rng.randrange(len(header))
    columns[at] = rng.choice(
        [columns[at].dictionary_encode(), *(pa.array([value] * len(rows)) for value in VALUES)]
    )
    pq.write_table(pa.table(columns, header), content, compression="none")
    return content.getvalue()


def damaged(rng, content):
    at = rng.randrange(len(content))
    return rng.choice([content] * 4 + [content[:at], content[:at] + rng.randbytes(1) + content[at + 1 :]])


def check(path, write, seed):
    rng = random.Random(seed)
    path.write_bytes(damaged(rng, write(rng)))
    for names in ({}, {"labels": ["home"], "numbers": ["fthg"], "rest": True}):
        with suppress(sh.ShrinkageError):
            table = read_table(path, **names)
            assert len(table)
            writing.to_json(table)
            read_table(path, like=table)
    with suppress(sh.ShrinkageError):
        games = sh.league.read(path)
        assert (games["home"] != games["away"]).all()
        assert pd.api.types.is_datetime64_dtype(games["date"])


@pytest.mark.parametrize(("write", "count"), [(delimited, 50), (workbook, 15), (parquet, 30)])
def test_only_a_refusal_comes_out(tmp_path, write, count):
    for seed in range(count):
        check(tmp_path / "games", write, seed)


def test_writing_in_parts_changes_nothing(monkeypatch):
    times = pd.to_datetime(["2020-01-01 00:00", "2020-01-02 00:00", "2020-01-03 12:30"])
    table = pd.DataFrame({"x": [0.1, None, 3], "when": times})
    whole = writing.to_csv(table), writing.to_json({"rows": table})
    monkeypatch.setattr(writing, "ROWS_AT_ONCE", 2)
    assert (writing.to_csv(table), writing.to_json({"rows": table})) == whole
