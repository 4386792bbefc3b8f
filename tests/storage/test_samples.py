"""Files that earlier releases saved still open, and give the answers that they gave then."""

import json
import pickle
from itertools import product

import pytest
from storage.sampling import SAMPLES, answer

import shrinkage as sh
from shrinkage.storage import archive
from shrinkage.storage.kinds import KINDS

FILES = sorted(SAMPLES.glob("*.shrinkage"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_sample_gives_its_answers(path):
    result, questions = sh.load(path), json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    assert questions
    copied = pickle.loads(pickle.dumps(result))
    for own_result, question in product((result, copied), questions):
        found = answer(own_result, question)
        for name, expected in question["gives"].items():
            near = [pytest.approx(own, 1e-8, 1e-11) if isinstance(own, float) else own for own in expected]
            assert found[name] == near, (question["ask"], name)


def test_every_kind_has_a_sample():
    kinds = {archive.read(path)["kind"] for path in SAMPLES.rglob("*.shrinkage")}
    assert kinds == {kind.name for kind in KINDS}


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("*.shrinkage")), ids=lambda path: path.stem)
def test_every_sample_opens_as_its_kind(path):
    name = archive.read(path)["kind"]
    assert type(sh.load(path)) in [kind.type for kind in KINDS if kind.name == name]
