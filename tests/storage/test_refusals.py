"""Writing is whole or not at all, and a file that is not a whole saved result gets a clear refusal."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from storage.sampling import SAMPLES

import shrinkage as sh
from shrinkage.storage import archive

SAMPLE = SAMPLES / "league-basketball.shrinkage"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.shrinkage"


def rezipped(changes, compression=zipfile.ZIP_STORED):
    """The sample, with some members replaced or, for None, removed."""
    content = io.BytesIO()
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(content, "w", compression) as new:
        for name, member in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if member is not None:
                new.writestr(name, member)
    return content.getvalue()


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def header(**fields):
    return {"format.json": json.dumps({"format": "shrinkage", "version": 1} | fields)}


REFUSED = {
    "empty": (lambda: b"", "not a result saved by shrinkage"),
    "table": (lambda: b"home,away\nA,B\n", "not a result saved by shrinkage"),
    "pickle": (lambda: pickle.dumps({"a": 1}), "looks like a pickle"),
    "another zip": (lambda: rezipped({"format.json": None}), "not a result saved by shrinkage"),
    "another format": (lambda: rezipped(header(format="other")), "not a result saved by shrinkage"),
    "later": (lambda: rezipped(header(version=2) | {"document.json": "?"}), "later version.*format 2"),
    "no version": (lambda: rezipped(header(version="1")), "damaged"),
    "later kind": (
        lambda: rezipped({"document.json": '{"kind": "os.system", "result": {}}'}),
        "'os.system', that this version does not know",
    ),
    "expands": (lambda: rezipped({"zeros": bytes(5_000_000)}, zipfile.ZIP_DEFLATED), "would expand"),
    "bzip2": (lambda: rezipped({}, zipfile.ZIP_BZIP2), "damaged"),
    "pickled array": (lambda: rezipped({"arrays/1.npy": npy(np.array([{}]))}), "damaged"),
    "missing array": (lambda: rezipped({"arrays/1.npy": None}), "damaged"),
    "short array": (lambda: rezipped({"arrays/1.npy": npy(np.zeros(8))[:-8]}), "damaged"),
    "deep": (lambda: rezipped({"document.json": "[" * 100_000}), "damaged"),
    "endless index": (
        lambda: rezipped(
            {"document.json": '{"kind": "?", "result": {"$range": [null, 0, 1000000000000000, 1]}}'}
        ),
        "damaged",
    ),
    "unknown tag": (lambda: rezipped({"document.json": '{"$eval": ["1"]}'}), "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_each_cause_is_named(case, path):
    content, message = REFUSED[case]
    path.write_bytes(content())
    with pytest.raises(sh.ShrinkageError, match=f"result.shrinkage.*{message}"):
        sh.load(path)


def test_no_file(path):
    for missing in (path, path.parent):
        with pytest.raises(sh.ShrinkageError, match="Cannot read"):
            sh.load(missing)


def test_a_file_that_was_zipped_again_opens(path):
    path.write_bytes(rezipped({}, zipfile.ZIP_DEFLATED))
    assert sh.load(path).facts == sh.load(SAMPLE).facts


def test_damaged_bytes_are_refused_or_change_nothing(path, tmp_path):
    rng, whole = np.random.default_rng(0), SAMPLE.read_bytes()
    archive.write(tmp_path / "sound", archive.read(SAMPLE))  # which names text's type as this pandas does
    for at in rng.integers(len(whole), size=60):
        path.write_bytes(whole[:at])
        with pytest.raises(sh.ShrinkageError):
            sh.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        try:
            document = archive.read(path)
        except sh.ShrinkageError:
            continue
        archive.write(tmp_path / "again", document)
        assert (tmp_path / "again").read_bytes() == (tmp_path / "sound").read_bytes()


def places(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(item, dict | list):
            yield from places(item)


def test_an_edited_document_is_refused_or_still_forecasts(path):
    rng, document = np.random.default_rng(0), archive.read(SAMPLE)
    found, refused = list(places(document)), 0
    wrong = [None, "text", -1, np.nan, [], {}, np.zeros(3), np.array([99]), pd.DataFrame()]
    for at in rng.choice(len(found), 40, replace=False):
        node, key = found[at]
        kept, node[key] = node[key], wrong[rng.integers(len(wrong))]
        archive.write(path, document)
        node[key] = kept
        try:
            loaded = sh.load(path)
        except sh.ShrinkageError:
            refused += 1
        else:
            assert loaded.predict().p_home.between(0, 1).all(), key
    assert refused > 20


@pytest.mark.parametrize("key", ["parents", "order"])
def test_a_pedigree_with_no_such_animal_is_refused(key, path):
    document = archive.read(SAMPLES / "mixed-pedigree.shrinkage")
    document["result"]["model"]["relationships"]["g"][key].flat[-1] = 10**6
    archive.write(path, document)
    with pytest.raises(sh.ShrinkageError, match="damaged"):
        sh.load(path)


def test_what_cannot_be_saved_is_refused_by_name(path):
    with pytest.raises(sh.ShrinkageError, match="Cannot save a result of type DataFrame"):
        sh.save(pd.DataFrame(), path)
    with pytest.raises(sh.ShrinkageError, match="Cannot save a value of type frozenset"):
        archive.write(path, pd.Index([frozenset()]))
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("step", ["os.fsync", "pathlib.Path.replace"])
def test_a_failed_write_leaves_the_old_file(step, path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"before")
    monkeypatch.setattr(step, full)
    with pytest.raises(sh.ShrinkageError, match="No space left"):
        sh.save(sh.load(SAMPLE), path)
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == {path.name: b"before"}
