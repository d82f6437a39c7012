"""How a model's external data is found: among the uploads, or beside the model."""

import pytest

from tests.e2e.models import GELU, weights_of, with_external_data
from tests.e2e.service import detail, run, serving


def send(service, model, named_contents):
    parts = [("data", pair) for pair in named_contents]
    return service.post(files=[*parts[:1], ("model", ("m.onnx", model)), *parts[1:]])


@pytest.mark.parametrize(
    ("locations", "sent_as"),
    [
        (("a.bin", "b é.bin"), ("a.bin", "b é.bin")),
        (("./a.bin", "weights/b.bin"), ("export/a.bin", "b.bin")),
        (("a/w.bin", "b/w.bin"), ("a/w.bin", "b/w.bin")),
    ],
)
def test_parts_are_matched_by_file_name(service, locations, sent_as):
    model, files = with_external_data(*locations)
    response = send(service, model, zip(sent_as, files.values(), strict=True))
    assert response.status_code == 200, response.text
    assert weights_of(response.content) == weights_of(GELU)


def test_missing_part_is_named(service):
    model, files = with_external_data("a.bin", "b.bin")
    response = send(service, model, [("a.bin", files["a.bin"])])
    assert "-F 'data=@b.bin'" in detail(response, 422, "missing_data")


def test_one_part_cannot_stand_for_two_files(service):
    model, files = with_external_data("a/w.bin", "b/w.bin")
    message = detail(send(service, model, [("w.bin", files["a/w.bin"])]), 422, "missing_data")
    assert '"a/w.bin" and "b/w.bin"' in message


def test_two_parts_of_one_name(service):
    response = send(service, GELU, [("w.bin", b"1"), ("w.bin", b"2")])
    assert 'named "w.bin"' in detail(response, 400, "invalid_request")


def test_path_instead_of_the_file(service):
    assert "-F data=@" in detail(service.optimize(data="w.bin"), 400, "invalid_request")


def test_blank_file_input_of_a_form_is_ignored(service):
    assert send(service, GELU, [("", b"")]).content == service.optimize().content


def test_service_never_reads_a_location_from_disk(tmp_path):
    with serving(tmp_path, cwd=tmp_path) as service:
        for prefix in ("", f"{tmp_path}/"):
            model, files = with_external_data(f"{prefix}a.bin", f"{prefix}b.bin")
            for location, content in files.items():
                (tmp_path / location).write_bytes(content)
            assert "a.bin" in detail(service.optimize(model), 422, "missing_data")


def save(folder, *locations):
    model, files = with_external_data(*locations)
    for location, content in {"model.onnx": model, **files}.items():
        (folder / location).parent.mkdir(parents=True, exist_ok=True)
        (folder / location).write_bytes(content)
    return folder / "model.onnx"


def test_command_reads_beside_the_model_and_not_beside_its_link_target(tmp_path):
    model = save(tmp_path / "snapshot", "a..bin", "weights/b.bin")
    model.symlink_to(model.rename(tmp_path / "blob"))
    assert run("optimize", model, "-o", tmp_path / "out").returncode == 0
    assert weights_of((tmp_path / "out").read_bytes()) == weights_of(GELU)


def test_command_names_a_missing_file(tmp_path):
    model = save(tmp_path, "a.bin", "b.bin")
    (tmp_path / "b.bin").unlink()
    done = run("optimize", model, "-o", tmp_path / "out")
    assert done.returncode == 1
    assert f"put it beside the model, as {tmp_path}/b.bin" in done.stderr


@pytest.mark.parametrize("location", ["../b.bin", "a/../../b.bin", "{}/b.bin"])
def test_command_stays_inside_the_folder(tmp_path, location):
    model = save(tmp_path / "export", "a/a.bin", location.format(tmp_path))
    done = run("optimize", model, "-o", tmp_path / "out")
    assert done.returncode == 1
    assert 'must be a relative path without ".."' in done.stderr
