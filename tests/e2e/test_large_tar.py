"""A model folder as a tar, in and out."""

import gzip
import json
import subprocess
import tarfile

import onnx
import pytest

from tests.e2e.large import WIDE_GELU, pack, references, save_sparse, unpack
from tests.e2e.models import GELU, weights_of, with_external_data
from tests.e2e.service import counts, detail

MODEL, FILES = with_external_data("a é.bin", "weights/" + "b" * 120)
FOLDER = {"bert.onnx": MODEL, **FILES, "config.json": b"{}", "._bert.onnx": b"attributes"}


@pytest.mark.parametrize("prefix", ["", "./", "export/onnx/"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_folder_as_a_part_or_a_body(service, prefix, compress):
    tar = compress(pack({prefix + name: content for name, content in FOLDER.items()}))
    for response in (service.optimize(tar), service.post(data=tar)):
        assert counts(response)["gelu"] == 1
        assert weights_of(response.content) == weights_of(GELU)


def test_folder_is_inspected(service):
    files = service.request("POST", "/inspect", data=pack(FOLDER)).json()["external_data"]
    assert [each["found_bytes"] for each in files] == [256, 256]


def test_data_parts_add_to_the_folder(service):
    parts = [("model", pack({"m.onnx": MODEL})), *(("data", pair) for pair in FILES.items())]
    assert weights_of(service.post(files=parts).content) == weights_of(GELU)


def test_inspecting_several_models_takes_the_usual_name(service):
    tar = pack({"a.onnx": b"", "model.onnx": GELU, "model_q4.onnx": b""})
    assert service.request("POST", "/inspect", data=tar).json()["nodes"] == 7
    response = service.request("POST", "/inspect", data=pack({"a.onnx": GELU, "b.onnx": GELU}))
    assert "several models" in detail(response, 400, "invalid_request")


def test_member_outside_the_models_folder_is_no_data(service):
    tar = pack({"onnx/model.onnx": MODEL, **FILES})
    assert "a é.bin" in detail(service.optimize(tar), 422, "missing_data")


def special(kind, target=""):
    member = tarfile.TarInfo("w.bin")
    member.type, member.linkname = kind, target
    return pack({"m.onnx": GELU}, member)


BAD_TARS = {
    "symbolic link": (special(tarfile.SYMTYPE, "m.onnx"), '"w.bin" is a link'),
    "hard link": (special(tarfile.LNKTYPE, "m.onnx"), '"w.bin" is a link'),
    "pipe": (special(tarfile.FIFOTYPE), "neither a file nor a folder"),
    "parent": (pack({"a/../../m.onnx": GELU}), "relative path"),
    "absolute": (pack({"/m.onnx": GELU}), "relative path"),
    "long name": (pack({"m" * 2000: GELU}), "1024 bytes"),
    "same name": (pack({"m.onnx": GELU, "./m.onnx": GELU}), "two members named"),
    "cut short": (pack({"m.onnx": GELU})[:700], "cut short"),
}


@pytest.mark.parametrize("case", BAD_TARS)
def test_bad_tar(service, case):
    tar, words = BAD_TARS[case]
    assert words in detail(service.optimize(tar), 400, "invalid_request")


def test_archives_without_a_model(service):
    assert ".onnx" in detail(service.optimize(pack(FILES)), 422, "not_onnx")
    for gzipped in (GELU, gzip.compress(pack(FOLDER))):
        assert "gzip" in detail(service.optimize(gzip.compress(gzipped)), 422, "not_onnx")


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_endless_map_of_a_sparse_member(service, compress):
    holes = 3_000_000
    content = b"%d\n" % holes + b"0\n0\n" * holes
    member = tarfile.TarInfo("model.onnx")
    member.size = len(content)
    member.pax_headers = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}
    response = service.post(data=compress(member.tobuf() + content))
    assert "bytes of headers" in detail(response, 413, "limit_exceeded")


def test_tar_on_request(service):
    response = service.post(data=GELU, headers={"Accept": "application/x-tar"})
    members = unpack(response.content)
    assert response.headers["Content-Type"] == "application/x-tar"
    assert list(members) == ["model.onnx", "report.json"]
    assert members["model.onnx"] == service.optimize().content
    assert json.loads(members["report.json"])["counters"] == counts(response)


def test_result_with_data_is_a_tar_that_can_be_sent_again(service, tmp_path):
    response = service.optimize(WIDE_GELU, external_data="always")
    assert int(response.headers["Content-Length"]) == len(response.content)
    subprocess.run(["tar", "-x", "-C", tmp_path], input=response.content, check=True)

    assert list(unpack(response.content)) == ["model.onnx", "model.onnx.data", "report.json"]
    places = references((tmp_path / "model.onnx").read_bytes())
    assert [place["offset"] for place in places.values()] == ["0", "4096"]
    loaded = onnx.load(tmp_path / "model.onnx").SerializeToString()
    assert weights_of(loaded) == weights_of(WIDE_GELU)
    assert weights_of(service.optimize(response.content).content) == weights_of(WIDE_GELU)


def test_keep_needs_only_the_graph(service):
    assert "external_data=keep" in detail(service.optimize(MODEL), 422, "missing_data")
    response = service.optimize(MODEL, external_data="keep")
    assert counts(response)["gelu"] == 1
    assert references(response.content) == references(MODEL)


def pack_sparse(folder, spans):
    save_sparse(folder, spans)
    return subprocess.check_output(["tar", "--sparse", "-c", "-C", folder, "."])


def test_offset_past_4_gib(service, tmp_path):
    response = service.optimize(pack_sparse(tmp_path, {"far": ((5 << 30) + 1, 5)}))
    assert onnx.load_from_string(response.content).graph.initializer[0].raw_data == b"far\0\0"


def test_member_past_8_gib(service, tmp_path):
    size = 9 << 30
    tar = pack_sparse(tmp_path, {"huge": (0, size), "last": (size, 2048)})
    with (
        service.post(data=tar, stream=True) as response,
        tarfile.open(fileobj=response.raw, mode="r|") as result,
    ):
        model = result.extractfile(result.next()).read()
        data = result.next()
        assert result.extractfile(data).read(4) == b"huge"
    assert (data.name, data.size) == ("model.onnx.data", size + 2048)
    assert references(model)["last"]["offset"] == str(size)
    assert 0 < int(response.headers["Content-Length"]) - data.size < 16384
