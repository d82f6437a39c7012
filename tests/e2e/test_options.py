"""Options mean the same, and fail the same, over HTTP and on the command line."""

import json

import pytest

from tests.e2e.jobs import ended, held_in_queue, sql, submit
from tests.e2e.models import GELU
from tests.e2e.service import counts, detail, run, serving
from tests.e2e.verifying import PYTHON

SPELLINGS = [
    b"gelu,layer_norm",
    b" Layer-Norm , GELU, gelu,",
    b"gelu layer_norm",
    b'"gelu";"layer_norm"',
    b'["gelu", " LAYER_NORM "]',
    b'\xef\xbb\xbf[\r\n  "gelu",\r\n  "layer_norm"\r\n]\r\n',
    b"\xef\xbb\xbfgelu\r\n\r\nlayer_norm\r\n",
    b"\xef\xbb\xbfgelu\r\n\xef\xbb\xbflayer_norm\r\n\xef\xbb\xbf",
    b'["gelu", " \xef\xbb\xbf\xef\xbb\xbf layer_norm"]',
    b"-cleanup,gelu,cleanup,layer_norm",
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_pass_list_spellings(service, model_path, tmp_path, text):
    expected = {"gelu": 1, "layer_norm": 0}
    assert counts(service.post(files={"model": GELU, "passes": ("passes.json", text)})) == expected

    (tmp_path / "list").write_bytes(text)
    for value in (text.decode(), f"@{tmp_path}/list"):
        done = run("optimize", model_path, "-o", tmp_path / "out", "--passes", value, "--report=-")
        assert json.loads(done.stdout)["counters"] == expected


def test_repeated_fields_add_up(service):
    assert counts(service.optimize(passes=["gelu", "cleanup"])).keys() == {"gelu", "cleanup"}


def test_empty_array_runs_nothing(service):
    report = service.report(passes="[]")
    assert (report["passes"], report["nodes"]) == ([], {"before": 7, "after": 7})


@pytest.mark.parametrize("passes", ["default,-gelu", "-gelu,default", "-gelu"])
@pytest.mark.parametrize("target", ["cpu", "onnx"])
def test_default_follows_a_target_that_comes_later(service, passes, target):
    expected = [name for name in service.report(target=target)["passes"] if name != "gelu"]
    assert service.report(passes=passes, target=target)["passes"] == expected


@pytest.mark.parametrize("passes", [["gelu"], "gelu"])
def test_options_object(service, model_path, tmp_path, passes):
    options = json.dumps({"passes": passes, "target": " CUDA "})
    done = run("optimize", model_path, "-o", tmp_path / "out", "--options", options, "--report=-")
    for report in (service.report(options=options), json.loads(done.stdout)):
        assert (report["passes"], report["target"]) == (["gelu"], "cuda")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"runtime": "1.16.3"}, '"runtime" is 1.16.3, but results need ONNX Runtime 1.17 or later'),
        ({"runtime": "1.2"}, "need ONNX Runtime 1.17 or later"),
        ({"runtime": "0.0"}, "need ONNX Runtime 1.17 or later"),
        *[
            ({"runtime": text}, f'such as 1.22 or 1.20.1, not "{text}"')
            for text in ("", "22", "1.22.", "1,22", "1.22.0.1", "1.1000", ">=1.22", "1.-22", "new")
        ],
        ({"options": '{"runtime": 1.20}'}, 'quote it, as in "1.20"'),
        ({"opset": "24"}, '"opset" must be a whole number from 11 to 23, not "24"'),
        ({"opset": "17.5"}, "whole number"),
        ({"options": '{"opset": [17]}'}, "single value"),
        ({"options": '{"verify": false, "verify_timing": true}'}, "but verify_timing is given"),
        ({"float16_keep": "Exp"}, 'needs the pass "float16"'),
        ({"passes": "float16", "float16_keep": '[""]'}, "is empty"),
        ({"passes": "gleu"}, 'unknown pass "gleu"; did you mean "gelu"?'),
        ({"passes": "default,-layernorm"}, 'did you mean "layer_norm"?'),
        ({"passes": " , "}, "write [] for none"),
        ({"passes": '["gelu"'}, '"passes" is not valid JSON'),
        ({"passes": '["gelu", 1]'}, 'item 2 of "passes" is not a string'),
        ({"passes": '{"passes": []}'}, 'belongs in "options"'),
        ({"target": "gpu"}, 'unknown target "gpu"; did you mean "cuda"?'),
        ({"target": "cudaa"}, 'did you mean "cuda"?'),
        ({"target": "tensorrt"}, "choose from cpu, cuda, rocm, onnx"),
        ({"options": "{passes: []}"}, "(line 1, column 7)"),
        ({"options": "[]"}, "must be a JSON object"),
        ({"options": '{"traget": "cpu"}'}, 'unknown option "traget"; did you mean "target"?'),
        ({"options": '{"target": 1}'}, '"target" must be a string'),
        ({"options": '{"passes": true}'}, "must be a JSON array"),
        ({"options": '{"target": "cpu"}', "target": "cuda"}, '"target" is given twice'),
        ({"passes": "gelu", "options": '{"passes": []}'}, '"passes" is given twice'),
    ],
    ids=str,
)
def test_bad_option(service, model_path, tmp_path, fields, words):
    message = detail(service.optimize(**fields), 400, "invalid_option")
    assert words in message
    assert detail(service.post(data=GELU, params=fields), 400, "invalid_option") == message

    flags = [f"--{name}={value}" for name, value in fields.items()]
    done = run("optimize", model_path, "-o", tmp_path / "out", *flags)
    assert (done.returncode, done.stderr) == (2, f"onnxfuse: {message}\n")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [("gelu".encode("utf-16"), "save it as UTF-8"), ("gélu".encode("latin-1"), '"g\ufffdlu"')],
)
def test_list_in_another_encoding(service, text, words):
    assert words in detail(service.optimize(passes=text), 400, "invalid_option")


def test_limits(service):
    assert counts(service.optimize(passes="gelu".ljust(65536))) == {"gelu": 1}
    too_long = service.optimize(passes="gelu".ljust(65537))
    assert "longer than 65536 bytes" in detail(too_long, 413, "limit_exceeded")
    too_many = service.optimize(passes="gelu," * 4097)
    assert "more than 4096 items" in detail(too_many, 413, "limit_exceeded")


def test_the_opset_may_be_a_json_number(service):
    assert service.report(options='{"opset": 23}')["opset"]["after"] == 23
    assert "never lowered" in detail(service.optimize(opset="11"), 422, "cannot_convert")


@pytest.mark.parametrize(
    ("typed", "stored"),
    [("1.20", "1.20"), ("1.22.0", "1.22"), (" v1.20.1\r\n", "1.20.1"), ("V1.17", "1.17")],
)
def test_runtime_spellings(service, typed, stored):
    for params in ({"runtime": typed}, {"options": json.dumps({"runtime": typed})}):
        job = ended(
            service, service.request("POST", "/jobs", data=GELU, params=params).json()["id"]
        )
        assert (job["state"], job["options"]["runtime"]) == ("succeeded", stored)


def test_a_runtime_that_was_not_named_is_reported_but_not_stored(service):
    assert service.report()["runtime"] == "1.17"
    job = ended(service, service.request("POST", "/jobs", data=GELU).json()["id"])
    assert "runtime" not in job["options"]


# As 0.1.0 stored them. An idempotency key finds its job only while this text stays the same.
@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (
            {"passes": "[]", "verify": "no", "verify_timing": "no", "float16_keep": "[]"},
            '{"target":"cpu","passes":[],"assume":[],"external_data":"auto","require":[]}',
        ),
        (
            {
                "verify_timing": "on",
                "verify_tolerance": "0.1",
                "float16_keep": "b,a",
                "opset": "20",
                "require": "gelu",
                "external_data": "Always",
                "assume": "batch_1,right_padding",
                "passes": "float16,gelu",
                "target": "cuda",
            },
            '{"target":"cuda","passes":["gelu","float16"],"assume":["right_padding","batch_1"],'
            '"external_data":"always","require":["gelu"],"opset":20,"float16_keep":["b","a"],'
            '"verify":true,"verify_tolerance":0.10000000000000001,"verify_timing":true}',
        ),
    ],
)
def test_the_stored_text(tmp_path, fields, text):
    with serving(tmp_path, *PYTHON) as service, held_in_queue(tmp_path):
        job_id = submit(service, **fields)
        assert sql(tmp_path, "SELECT options FROM jobs") == [(text,)]
        service.request("DELETE", f"/jobs/{job_id}")


def edges_of(option):
    """Values just inside and just outside what the service lists for it."""
    if "enum" in option:
        return option["enum"], ["zzz"]
    if "minimum" in option:
        least, most = option["minimum"], option["maximum"]
        return [least, most], [least - 1, most + 1]
    if "exclusiveMinimum" in option:
        least, most = option["exclusiveMinimum"], option["maximum"]
        return [least + 1e-9, most], [least, most * 1.001]
    return [option[key] for key in ("default", "example") if key in option], []


def test_the_listed_values_are_the_accepted_ones(tmp_path):
    with serving(tmp_path, *PYTHON) as service, held_in_queue(tmp_path):
        catalogue = service.request("GET", "/passes").json()
        names = [each["name"] for each in catalogue["passes"]]
        for option in catalogue["options"]:
            name, (inside, outside) = option["name"], edges_of(option)
            every_pass = {} if name == "passes" else {"passes": names, "samples": "generated"}
            if name == "drift":
                every_pass["max_drift"] = 1
            for value in inside:
                job_id = submit(service, **every_pass | {name: value})
                stored = service.request("DELETE", f"/jobs/{job_id}").json()["options"]
                stored = stored.get(name, option["default"]) if name == "drift" else stored[name]
                if name != "passes":
                    is_list = option["type"] in ("list", "sizes")
                    assert set(stored) == set(value.split(",")) if is_list else stored == value
            for value in outside:
                refusal = service.optimize(**every_pass | {name: value})
                assert str(value) in detail(refusal, 400, "invalid_option")


def test_names_to_keep_fill_their_room(service):
    fields = {"passes": "float16", "float16_keep": "a" * 4094}
    assert service.optimize(**fields).status_code == 200
    too_long = service.optimize(**fields | {"float16_keep": "a" * 4095})
    assert "longer than 4094 bytes" in detail(too_long, 413, "limit_exceeded")


def test_an_option_in_the_wrong_place_is_not_called_unknown(service, model_path, tmp_path):
    for params in ({"verify-inputs": "in.npz"}, {"options": '{"verify_inputs": "in.npz"}'}):
        refusal = detail(service.post(data=GELU, params=params), 400, "invalid_option")
        assert '"verify_inputs" is a file' in refusal
    done = run("optimize", model_path, "-o", tmp_path / "out", '--options={"model_url": ""}')
    assert '"model_url" is only for a request to the service' in done.stderr
