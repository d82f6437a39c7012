"""A folder through /optimize and /jobs, and files as clients and packers send them."""

import bz2
import gzip
import json
import sys
import unicodedata
import urllib.parse
import zipfile

import onnx
import pytest

from tests.e2e.folders import EXPORT, MODELS, check_export, saved_apart, zipped
from tests.e2e.jobs import ended, submit
from tests.e2e.large import WIDE_GELU, pack, references, unpack
from tests.e2e.models import GELU, gelu_model, weights_of, with_external_data
from tests.e2e.service import counts, detail, serving
from tests.e2e.verifying import CRASHING

ATTRIBUTES = {"._encoder.onnx": b"\0\5\x16\7", "__MACOSX/onnx/._decoder.onnx": b"\0\5\x16\7"}
ARCHIVES = {
    "tar": pack({f"./{name}": content for name, content in EXPORT.items()}),
    "gzip": gzip.compress(pack(EXPORT)),
    "bzip2": bz2.compress(pack(EXPORT)),
    "zip of macOS": zipped(EXPORT | ATTRIBUTES),
    "stored zip": zipped(EXPORT, zipfile.ZIP_STORED),
}


def check_answer(response):
    assert response.headers["Content-Type"] == "application/x-tar", response.text
    files = unpack(response.content)
    report = json.loads(files.pop("report.json"))
    check_export(files)
    assert list(report["models"]) == MODELS
    return report


@pytest.mark.parametrize("kind", ARCHIVES)
def test_archive_comes_back_whole(service, kind):
    response = service.post(data=ARCHIVES[kind])
    assert check_answer(response)["counters"] == counts(response)
    assert counts(response)["gelu"] == 2


def parts_of(spell=str):
    return [
        ("model" if name in MODELS else "data", (spell(name), content))
        for name, content in EXPORT.items()
    ]


def as_aiohttp(name):
    return urllib.parse.quote(name, safe="")


def as_windows(name):
    return name.replace("/", "\\")


@pytest.mark.parametrize("spell", [str, as_aiohttp, as_windows])
def test_several_model_parts_are_a_folder(service, spell):
    check_answer(service.post(files=parts_of(spell)))


def test_folder_as_a_stored_job(store):
    with store.serving() as service:
        hollow = zipped(EXPORT | {"2_Normalize/": b""})
        by_parts = service.request("POST", "/jobs", files=parts_of()).json()["id"]
        assert ended(service, by_parts)["counters"]["gelu"] == 2
        check_answer(service.request("GET", f"/jobs/{by_parts}/model"))
        job = ended(service, submit(service, hollow))
        assert (job["options"]["folder"], job["result"]["media_type"]) == (
            True,
            "application/x-tar",
        )
        path = f"/jobs/{job['id']}"
        files = unpack(service.request("GET", f"{path}/model").content)
        assert set(files) == {*EXPORT, "report.json", "2_Normalize"}
        assert service.request("GET", f"{path}/report").json() == json.loads(files["report.json"])
        assert service.request("GET", f"{path}/block").status_code == 200

        job = ended(service, submit(service, pack(EXPORT | {"z.onnx": b"text"})))
        assert (job["error"]["detail"][:8], job["counters"]) == ("z.onnx: ", None)
        miss = pack(EXPORT | {"miss.onnx": gelu_model(half=0.6).SerializeToString()})
        job = ended(service, submit(service, miss, require="gelu"))
        assert (job["error"]["model"], job["result"]) == ("miss.onnx", None)


def test_one_model_comes_alone_unless_the_folder_is_asked_for(service):
    files = {"onnx/bert.onnx": GELU, "modules.json": b"[]"}
    alone = service.optimize().content
    assert service.optimize(zipped(files)).content == alone
    parts = [("model", ("onnx/bert.onnx", GELU)), ("data", ("modules.json", b"[]"))]
    for response in (
        service.optimize(zipped(files), folder="true"),
        service.post(files=parts, data={"folder": "true"}),
    ):
        result = unpack(response.content)
        assert result == files | {"onnx/bert.onnx": alone, "report.json": result["report.json"]}


def test_only_our_own_report_is_replaced(service):
    again = service.post(data=service.post(data=pack(EXPORT)).content)
    assert check_answer(again)["counters"]["gelu"] == 0
    files = unpack(service.post(data=pack(EXPORT | {"report.json": b'{"f1": 1}'})).content)
    assert files["report.json"] == b'{"f1": 1}'
    assert json.loads(files["onnxfuse-report.json"])["counters"]["gelu"] == 2


def test_the_verdict_is_the_worst_models(tmp_path):
    files = saved_apart("a/m.onnx", "w") | {"b.onnx": CRASHING}
    with serving(tmp_path, "--verify-python", sys.executable) as service:
        response = service.post(
            data=pack(files), params={"verify": "true"}, headers={"Accept": "application/json"}
        )
    report = response.json()
    assert report["models"]["a/m.onnx"]["verification"]["verdict"] == "verified"
    assert report["verification"]["model"] == "b.onnx"
    assert response.headers["X-Verification"] == report["verification"]["verdict"] == "not_verified"


def test_a_second_model_of_the_same_name_is_no_data_either(service):
    parts = [("model", ("unet/model.onnx", GELU)), ("data", ("vae/model.onnx", WIDE_GELU))]
    assert "is a second model" in detail(service.post(files=parts), 400, "invalid_request")


def test_a_first_part_is_not_renamed_when_its_name_is_cut(service):
    parts = [("model", (as_aiohttp("é" * 60 + ".onnx"), GELU)), ("model", ("b.onnx", GELU))]
    assert set(unpack(service.post(files=parts).content)) == {
        "é" * 60 + ".onnx",
        "b.onnx",
        "report.json",
    }


def test_a_second_model_is_no_data(service):
    parts = [("model", ("a.onnx", GELU)), ("data", ("a.onnx", GELU))]
    assert counts(service.post(files=parts))["gelu"] == 1
    parts.append(("data", ("b.onnx", GELU)))
    assert '"b.onnx" is a second model' in detail(service.post(files=parts), 400, "invalid_request")


@pytest.mark.parametrize("name", ["../x", "/x", "..%2Fx", "a\\..\\..\\x", "x/"])
def test_a_parts_name_cannot_leave_the_folder(service, name):
    response = service.post(files=[*parts_of(), ("data", (name, b"x"))])
    assert "relative path" in detail(response, 400, "invalid_request")


def test_data_name(service):
    files = unpack(service.optimize(WIDE_GELU, external_data="always", data_name="*_data").content)
    assert list(files) == ["model.onnx", "model.onnx_data", "report.json"]
    assert references(files["model.onnx"])["first"]["location"] == "model.onnx_data"
    for name in ("a/b", "..", "*", "**x", "a\033b", "model.onnx", "report.json"):
        assert "data_name" in detail(service.optimize(data_name=name), 400, "invalid_option")


def encrypted():
    archive = bytearray(zipped({"m.onnx": GELU}))
    archive[6] |= 1
    archive[archive.index(b"PK\1\2") + 8] |= 1
    return bytes(archive)


def understated():
    archive = zipped({"m.onnx": bytes(1 << 20)})
    return archive.replace((1 << 20).to_bytes(4, "little"), (9).to_bytes(4, "little"))


BAD_ARCHIVES = {
    "checkpoint": (zipped({"archive/data.pkl": b"\x80\2"}), 422, "PyTorch checkpoint"),
    "only attributes": (zipped(ATTRIBUTES), 422, "no file whose name ends in .onnx"),
    "cut zip": (zipped(EXPORT)[:900], 422, "damaged or cut short"),
    "cut gzip": (gzip.compress(pack(EXPORT | {"z": bytes(1 << 19)}))[:-99], 400, "cut short"),
    "parent": (zipped({"../m.onnx": GELU}), 400, "relative path"),
    "password": (encrypted(), 400, "encrypted"),
    "understated": (understated(), 400, "damaged"),
    "lzma": (zipped({"m.onnx": GELU}, zipfile.ZIP_LZMA), 400, "stored and deflated"),
    "xz": (b"\xfd7zXZ\0", 422, "xz, which the service does not unpack"),
    "bzip2 of a model": (bz2.compress(GELU), 422, "compressed with bzip2"),
    "many models": (zipped({f"{i}.onnx": b"" for i in range(257)}), 413, "257 models"),
}


@pytest.mark.parametrize("case", BAD_ARCHIVES)
def test_bad_archive(service, case):
    archive, status, words = BAD_ARCHIVES[case]
    response = service.post(data=archive)
    assert (response.status_code, words in response.text) == (status, True), response.text


def test_limits_hold_for_the_whole_folder(tmp_path):
    bomb = {"m.onnx": GELU, "zeros": bytes(1 << 20)}
    shared = saved_apart("m.onnx", "w")
    shared |= {f"{i}.onnx": shared["m.onnx"] for i in range(20)}
    with serving(tmp_path, "--max-upload-bytes", "100000", "--max-parts", "30") as service:
        for archive, words in (
            (zipped(bomb), "the zip unpacks to more"),
            (bz2.compress(pack(bomb)), "the tar unpacks to more"),
            (zipped({str(i): b"" for i in range(31)}), "max_parts"),
            (zipped(shared), "the results take more"),
        ):
            assert words in detail(service.post(data=archive), 413, "limit_exceeded")


def as_macos(name):
    return unicodedata.normalize("NFD", name)


@pytest.mark.parametrize("spell", [as_aiohttp, as_windows, as_macos])
def test_data_parts_as_clients_spell_them(service, spell):
    model, files = with_external_data("a/100%25 éệǖйάが한글.bin", "b/100%25 éệǖйάが한글.bin")
    parts = [("data", (spell(name), content)) for name, content in files.items()]
    assert weights_of(service.post(files=[("model", model), *parts]).content) == weights_of(GELU)


def test_missing_data_lists_what_arrived(service):
    model, _ = with_external_data("é.bin", "b.bin")
    parts = [("data", (name, b"x")) for name in ("1", "2", "3", "4", as_macos("è.bin"))]
    message = detail(service.post(files=[("model", model), *parts]), 422, "missing_data")
    assert message.endswith(f'what arrived is "{as_macos("è.bin")}", "4", "3" and 2 more')


def test_data_file_that_is_a_git_lfs_pointer(service):
    model, files = with_external_data("a.bin", "b.bin")
    pointer = b"version https://git-lfs.github.com/spec/v1\n".ljust(300)
    response = service.post(data=pack({"m.onnx": model, **files, "b.bin": pointer}))
    assert "'b.bin' is a Git LFS pointer" in detail(response, 422, "missing_data")


def test_length_of_0_stands_for_the_tensors_own(service):
    content, files = with_external_data("a.bin", "b.bin")
    model = onnx.load_from_string(content)
    model.graph.initializer[-1].external_data.add(key="length", value="0")
    response = service.post(data=pack({"m.onnx": model.SerializeToString(), **files}))
    assert weights_of(response.content) == weights_of(GELU)
