"""Settings come from a file, variables and flags, and a mistake in any of them is named."""

import json
import os
import re
import subprocess

import pytest

from tests.e2e.service import counts, detail, run, serving
from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT

DEFAULT_FILE = ROOT / "config/onnxfuse.ini"
SECRETS = {
    "token",
    "read_token",
    "callback_secret",
    "mlflow_webhook_secret",
    "mlflow_token",
    "mlflow_password",
    "huggingface_webhook_secret",
    "huggingface_token",
    "s3_access_key",
    "s3_secret_key",
    "s3_session_token",
    "s3_identity_token",
    "outgoing_proxy",
    "s3_webhook_secret",
    "database_url",
}


def environment(**variables):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ONNXFUSE_", "XDG_", "AWS_"))
    }
    return inherited | {"HOME": "/home/user"} | variables


def print_config(*args, **variables):
    return run("serve", "--print-config", *args, env=environment(**variables))


def settings(*args, **variables):
    done = print_config(*args, **variables)
    assert done.returncode == 0, done.stderr
    return dict(re.findall(r"^#?(\w+) = (.*?)(?:  # \w+)?$", done.stdout, re.MULTILINE))


def refusal(*args, **variables):
    done = print_config(*args, **variables)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "my.ini"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"--config={path}"

    return write


def fixed_defaults():
    """Without those that depend on the machine."""
    return settings() | {"data_dir": "", "workers": ""}


def test_annotated_file_shows_the_built_in_defaults():
    shown = re.findall(r"^#(\w+) = ?(.*)$", DEFAULT_FILE.read_text(), re.MULTILINE)
    assert dict(shown) == fixed_defaults()
    assert settings("--config", DEFAULT_FILE) == settings()


def test_annotated_file_has_the_built_in_presets():
    built_in = run("passes").stdout
    names = [row.split()[0] for row in built_in.rpartition("\n\n")[2].splitlines()[1:]]
    assert re.findall(r"^(\w+) = ", DEFAULT_FILE.read_text(), re.MULTILINE) == names
    assert run("passes", "--config", DEFAULT_FILE).stdout == built_in


def test_manual_lists_every_key_with_its_default():
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    rows = set(re.findall(r"^\| `(\w+)` \| (?:`([^`]+)`)?", manual, re.MULTILINE))
    assert rows >= fixed_defaults().items()


def test_every_key_is_read_from_each_source(config):
    special = {
        "listen": "[::1]:7",
        "allow_unauthenticated": "true",
        "log_level": "debug",
        "s3_part_bytes": "7MiB",
        "huggingface_range_bytes": "7MiB",
    }
    values = dict.fromkeys(settings(), "7") | special
    from_file = settings(config("".join(f"{key} = {value}\n" for key, value in values.items())))
    assert all(from_file[key] != default for key, default in fixed_defaults().items())
    assert settings(**{f"ONNXFUSE_{k.upper()}": v for k, v in values.items()}) == from_file

    flags = [
        f"--{key.replace('_', '-')}={value}".removesuffix("=true")
        for key, value in values.items()
        if key not in SECRETS
    ]
    assert settings(*flags) == from_file | dict.fromkeys(SECRETS, "")


def test_precedence(config):
    file = config("max_nodes = 1\nmax_parts = 1\nmax_nesting = 1\ncors_origins = a, b\n")
    variables = {"ONNXFUSE_MAX_NODES": "2", "ONNXFUSE_MAX_PARTS": "2", "ONNXFUSE_MAX_NESTING": ""}
    flags = ["--max-nodes", "3", "--cors-origins", "c", "--cors-origins=d", file]
    lines = print_config(*flags, **variables).stdout.splitlines()
    assert "max_nodes = 3  # flag" in lines
    assert "max_parts = 2  # environment" in lines
    assert "max_nesting = 1  # file" in lines
    assert "cors_origins = c, d  # flag" in lines


def test_variable_names_the_file(config):
    path = config("max_nodes = 5").partition("=")[2]
    assert settings(ONNXFUSE_CONFIG=path)["max_nodes"] == "5"
    assert settings("--config", DEFAULT_FILE, ONNXFUSE_CONFIG=path) == settings()


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("max_upload_bytes", "1.5 GiB", "1536MiB"),
        ("max_upload_bytes", "2kb", "2000B"),
        ("max_upload_bytes", "8Gi", "8GiB"),
        ("max_upload_bytes", "8589934592", "8GiB"),
        ("retention_s", "120", "2m"),
        ("retention_s", "1.5 days", "36h"),
        ("drain_timeout_s", "0", "0"),
    ],
)
def test_units(key, text, expected):
    assert settings(f"--{key}={text}")[key] == expected


@pytest.mark.parametrize(
    "text", ["", "0", "-1", "1.000", "1,5GB", "0x10", "1e3", "inf", "5m s", "5h", "9" * 30]
)
def test_bad_size(text):
    assert "max_upload_bytes takes a size such as" in refusal(f"--max-upload-bytes={text}")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_file_as_people_write_it(config, line_end):
    lines = [
        "\ufeff# " + "a long comment " * 100,
        "[Service]",
        "Max-Nodes=5 # why",
        "    workers: 3 ; indented",
        'data_dir = "/srv/my models"',
        'cors_origins = ["https://a.example", "http://[::1]:3000"]',
        "cors_origins = https://b.example",
    ]
    assert settings(config(line_end.join(lines))) == settings() | {
        "max_nodes": "5",
        "workers": "3",
        "data_dir": "/srv/my models",
        "cors_origins": "https://a.example, http://[::1]:3000, https://b.example",
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\r\n# x\r\nmax_node = 5", 'my.ini:3: unknown key "max_node"; did you mean "max_nodes"?'),
        ("workers = 1\nworkers = 2", "my.ini:2: workers is set twice"),
        ("workers\nmax_node = 5", "my.ini:1: expected KEY = VALUE"),
        ("[preset]\na = gelu", 'did you mean "presets"?'),
        ("token_file =", "token_file is empty"),
        ('data_dir = "/a #b"', "lacks its closing quote"),
        ("data_dir = ~/jobs", "write the whole path"),
        ("allow_unauthenticated = maybe", "takes true or false"),
        ("log_level = verbose", "takes error, info or debug"),
        ("\ncors_origins = " + "a," * 150, "my.ini:2: the line is too long"),
        ("workers = 1".encode("utf-16"), "save the file as UTF-8"),
        ("# a\u00a0comment\n[rule a]\nmatch =\u00a0bert-*", "my.ini:3: it holds a no-break space"),
        ("[presets]\nmine = gleu", 'my.ini:2: unknown pass "gleu"; did you mean "gelu"?'),
        ("[presets]\nmine = mine", 'unknown pass "mine"'),
        ("[presets]\ngelu = cleanup", "rename the preset"),
        ("[presets]\n-x = cleanup", "a preset's name is"),
        ("[presets]\nworkers = 2", "move it above [presets]"),
        ("[presets]\n" + "".join(f"p{i} = gelu\n" for i in range(64)), "more than 64 presets"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_file(config, text, words):
    assert words in refusal(config(text))


@pytest.mark.parametrize(
    ("flag", "words"),
    [("--retention-s=1M", "months or minutes"), ("--min-bytes-per-s=1Mb", "bits")],
)
def test_a_unit_with_two_meanings_is_refused(flag, words):
    assert words in refusal(flag)


def test_unreadable_file(tmp_path):
    assert "No such file" in refusal("--config", tmp_path / "absent.ini")
    assert "Is a directory" in refusal("--config", tmp_path)


def test_variables_of_others_are_ignored_but_slips_are_not():
    names = ["BIN", "ZOO", "ROUNDS", "ALL_CASES", "PORT", "PORT_8080_TCP", "SERVICE_HOST", "URL"]
    assert settings(**{f"ONNXFUSE_{name}": "tcp://x" for name in names}) == settings()
    assert "did you mean ONNXFUSE_TOKEN?" in refusal(ONNXFUSE_TOKENS="x")
    assert "did you mean ONNXFUSE_MAX_UPLOAD_BYTES?" in refusal(ONNXFUSE_MAX_UPLOAD="1GB")
    assert "ONNXFUSE_WORKERS: workers takes a number" in refusal(ONNXFUSE_WORKERS="many")


def test_secrets_are_never_shown(config):
    outputs = [
        print_config(config("read_token = hunter2"), ONNXFUSE_TOKEN="hunter2").stdout,
        refusal("--token", "hunter2"),
        refusal(config("token hunter2")),
    ]
    assert all(text and "hunter2" not in text for text in outputs)
    assert "ONNXFUSE_TOKEN" in outputs[1]


def test_default_data_dir(tmp_path):
    assert settings(XDG_STATE_HOME="/state")["data_dir"] == "/state/onnxfuse"
    assert "give --data-dir" in refusal(HOME="")

    command = [BINARY, "serve", "--listen", "127.0.0.1:0"]
    variables = environment(HOME=str(tmp_path))
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
        announcement = process.stdout.readline()
        process.terminate()
        assert process.wait(HANG_TIMEOUT_S) == 0
    assert b"listening" in announcement
    assert (tmp_path / ".local/state/onnxfuse").stat().st_mode & 0o777 == 0o700


def test_presets_mean_the_same_over_http_and_on_the_command_line(config, model_path, tmp_path):
    file = config(
        "[presets]\nnorms = norms, -rms_norm\nmine = norms, gelu\nmine = cleanup\nlean = -mine\n"
    )

    def on_command_line(passes, *args):
        done = run(
            "optimize", model_path, "-o", tmp_path / "out", "--report=-", "--passes", passes, *args
        )
        return json.loads(done.stdout)["counters"]

    with serving(tmp_path / "data", file) as service:

        def selected(passes, target="cpu"):
            fused = counts(service.optimize(passes=passes, target=target))
            assert fused == on_command_line(passes, file, "--target", target)
            return set(fused)

        mine = {"layer_norm", "instance_norm", "channel_norm", "gelu", "cleanup"}
        assert selected("mine") == mine
        assert selected("mine,-norms,attention") == {"gelu", "cleanup", "attention"}
        assert selected("lean", "cuda") == selected("default", "cuda") - mine
        assert 'did you mean "mine"?' in detail(
            service.optimize(passes="mime"), 400, "invalid_option"
        )
    assert on_command_line("norms").keys() == {
        "layer_norm",
        "rms_norm",
        "instance_norm",
        "channel_norm",
    }
