"""The three options through /optimize and /jobs."""

import json

import pytest

from tests.e2e.jobs import ended, submit
from tests.e2e.service import detail
from tests.interface.models import encoder

MODEL = encoder().SerializeToString()
FIELDS = {"outputs": "hidden,logits", "token": "last", "shapes": "batch=2, sequence=8"}
STORED = {"outputs": ["hidden", "logits"], "token": "last", "shapes": ["batch=2", "sequence=8"]}


def test_every_way_gives_the_same_model(service, program):
    wanted = program.optimize(MODEL, **FIELDS)
    assert STORED.items() <= wanted.report.items()
    as_object = json.dumps(STORED | {"shapes": {"batch": 2, "sequence": 8}})
    assert service.optimize(MODEL, **FIELDS).content == wanted.data
    assert service.optimize(MODEL, options=as_object).content == wanted.data
    assert service.post(data=MODEL, params=FIELDS).content == wanted.data
    job = ended(service, submit(service, MODEL, **FIELDS, verify="true"))
    assert STORED.items() <= job["options"].items()
    assert service.request("GET", f"/jobs/{job['id']}/model").content == wanted.data
    report = service.request("GET", f"/jobs/{job['id']}/report").json()
    assert STORED.items() <= report.items()
    assert report["verification"]["verdict"] == "verified"


def test_a_report_has_its_notes(service):
    (note,) = service.report(MODEL, outputs="hidden,pooled,logits")["notes"]
    assert note["option"] == "outputs"


@pytest.mark.parametrize(
    ("fields", "words"),
    [({"outputs": "y"}, "it has hidden"), ({"shapes": "sequence=99"}, "cannot run")],
)
def test_a_contradiction_fails_the_job(service, fields, words):
    assert words in detail(service.optimize(MODEL, **fields), 400, "invalid_option")
    job = ended(service, submit(service, MODEL, **fields))
    assert (job["state"], job["error"]["code"]) == ("failed", "invalid_option")
