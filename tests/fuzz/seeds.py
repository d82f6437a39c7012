"""Writes each target's first inputs: python -m tests.fuzz.seeds FOLDER."""

import bz2
import gzip
import io
import json
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

from tests.format.samples import relu
from tests.fuzz import job_seeds, model_seeds

ROOT = Path(__file__).parents[2]
OPTIONS = {
    "target": "cuda",
    "passes": "default,-gelu,float16,simplify",
    "runtime": "1.20.1",
    "opset": "23",
    "float16_keep": "Softmax,/a/b",
    "float16_io": "true",
    "quantize_keep": "Gather,*/head/*",
    "samples": "generated",
    "data_name": "*_data",
    "folder": "true",
    "outputs": "logits,present.0.key",
    "token": "last",
    "shapes": "batch=1, past + 1 = 9; pixels:[1,3,224 X 224]",
    "assume": "right_padding,batch_1",
    "external_data": "keep",
    "require": "attention",
    "max_drift": "1e-3",
    "drift": "kl",
    "verify_tolerance": "1e-3",
    "verify_timing": "true",
    "verify": "true",
    "model_url": "https://models.example/a%20b/model.onnx?x=1",
    "callback_url": "http://ci.example:8080/done",
}
RULES = """[presets]
mine = default, -gelu, max_drift=0.1
[rule a]
hook = s3
match = "models/*", a\\,[bc]?
samples_artifact = extra/samples.npz
publish_to = s3://models/fused
passes = mine
[service]
s3_webhook_secret = secret
s3_endpoint = https://s3.example
"""
TOKENS = '#\ufeffabc read # a\r\n"d-e", read,write\r; b\nf\ng write'
VARIABLES = [
    "AWS_ACCESS_KEY_ID='a'\nAWS_SECRET_ACCESS_KEY=b \nAWS_ENDPOINT_URL=https://s3.example",
    "ONNXFUSE_S3_CREDENTIALS=web_identity\nAWS_ROLE_ARN=a\nAWS_REGION=cn-1\nONNXFUSE_PORT=1",
    "ONNXFUSE_S3_CREDENTIALS=container\nAWS_CONTAINER_CREDENTIALS_FULL_URI=http://localhost/a",
    "ONNXFUSE_S3_CREDENTIALS=container\nAWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/a",
    'ONNXFUSE_RETENTION_S="1h"\nONNXFUSE_ALLOWED_ORIGINS=https://a.example, https://b.example',
]
REQUIREMENTS = b"-c a.txt # b\r\nonnxruntime[c]>=1.20rc1,<2.* \\\n --hash=d\ne/onnx-1.17-f.whl"
MLMODEL = """flavors:
  onnx: {data: model.onnx, providers: &cpu [CPUExecutionProvider]}
  python_function: {data: 'model.onnx', env: ~, providers: *cpu}
artifact_path: model
model_id: m-0
model_uuid: "0"
model_size_bytes: 10
run_id: null
"""


def tar_of(members: dict[str, bytes], tar_format: int) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tar_format) as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
        size = packed.tell()
    return packed.getvalue()[: size + 2 * tarfile.BLOCKSIZE]


def zip_of(members: dict[str, bytes], method: int) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def form(*parts: tuple[str, bytes]) -> bytes:
    head = "--cut\r\nContent-Disposition: form-data; {}\r\nContent-Type: a/b\r\n\r\n"
    body = b"".join(head.format(names).encode() + content + b"\r\n" for names, content in parts)
    return b'multipart/form-data; boundary="cut"\n' + body + b"--cut--\r\n"


def uploads():
    model = relu().SerializeToString()
    model_part = ('name="model"; filename="m.onnx"', model)
    bodies = [
        b"application/octet-stream\n" + model,
        form(model_part, ("name=data; filename*=utf-8''d%C3%A9", b"\r\n--cu\r\r\n-")),
        form(model_part, ('name="verify_inputs"; filename="a\\"b.npz"', b"PK")),
        form(("name=model_url", OPTIONS["model_url"].encode())),
        *(form(model_part, (f"name={name}", value.encode())) for name, value in OPTIONS.items()),
    ]
    for tar_format in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        tar = tar_of({"a/model.onnx": model, "a/" + "é" * 60: b"data", "b.onnx": b""}, tar_format)
        bodies += [b"\n" + tar, b"\n" + gzip.compress(tar, mtime=0)]
    folder = {"a/m.onnx": model, "é.onnx": model, "empty/": b"", "__MACOSX/._m.onnx": b""}
    bodies += [
        b"\n" + bz2.compress(tar_of({"m.onnx": model}, tarfile.GNU_FORMAT)),
        *(b"\n" + zip_of(folder, method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)),
        form(model_part, ('name="model"; filename="./a%2Fb\\한ệ.onnx"', model)),
        form(model_part, ('name="data"; filename="n.onnx"', model)),
        form(model_part, ('name="samples"; filename="s.npz"', b"PK"), ("name=passes", b"int8")),
    ]
    reader, data = job_seeds.PRODUCT, {"data": bytes(job_seeds.WEIGHT_BYTES)}
    export = {"m.onnx": reader, "n.onnx": reader, "report.json": b"{}"} | data
    lone = zip_of({"a/m.onnx": reader, "a/data": data["data"]}, zipfile.ZIP_DEFLATED)
    bodies += [
        b"\n" + zip_of(export, zipfile.ZIP_DEFLATED),
        *(
            form(("name=model", lone), ("name=options", options))
            for options in (b'{"folder": true}', b'{"data_name": "*_", "external_data": "always"}')
        ),
        form(("name=model", reader), ('name="data"; filename="d/data.onnx"', b"")),
        form(
            ("name=model", zip_of({"a.onnx": model, "b.onnx": model}, zipfile.ZIP_STORED)),
            ("name=options", b'{"outputs": "y", "shapes": "B=1", "require": "gelu"}'),
        ),
    ]
    return [bytes([cut]) + body for body in bodies for cut in (1, 7, 200)]


def options():
    typed = {"passes": ["gelu", "-cleanup"], "opset": 17, "verify": True, "verify_tolerance": 0.5}
    example = (ROOT / "config/onnxfuse.ini").read_text()
    keys = re.findall(r"^[#;]? ?([a-z_0-9]+ =.*)$", example, re.MULTILINE)
    assert keys, "the example configuration has changed its form"
    texts = [
        *(f"{name}={value}" for name, value in OPTIONS.items()),
        "plan=default,-unpad,int8,attention:multi_head,precisions:t12fw0",
        "\n".join(f"{name}={value}" for name, value in OPTIONS.items()),
        *(f"options={json.dumps(each)}" for each in (OPTIONS, typed, {"assume": None})),
        'passes=gelu\npasses=["attention"]\nfloat16_keep=["a,b", " c"]',
        'shapes={"batch": 1, "a,b": [1, "3"]}\nshapes=["x=1x2"]',
        RULES,
        TOKENS,
        *(f"${variables}" for variables in VARIABLES),
        *(f"[service]\n{key}" for key in keys),
    ]
    return [text.encode() for text in texts]


def hooks():
    events = job_seeds.events()
    return [*(json.dumps(event).encode() for event in events), MLMODEL.encode(), REQUIREMENTS]


SEEDS = {
    "model": model_seeds.seeds,
    "upload": uploads,
    "options": options,
    "hooks": hooks,
    "job": job_seeds.seeds,
}

if __name__ == "__main__":
    for target, seeds in SEEDS.items():
        folder = Path(sys.argv[1], target)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for index, seed in enumerate(seeds()):
            (folder / f"{index:04}").write_bytes(seed)
