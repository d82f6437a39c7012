"""Stores that released programs wrote. tests/integration/record_stores.py makes them.

RELEASE/uploads/ has the files that were sent. RELEASE/sqlite/ and RELEASE/postgres/ each have the
tables (dump.sql), the store's files or objects (files/), and each request with what the release
answered about its job (jobs.json). None of it is ever edited.
"""

from pathlib import Path
from typing import Any

import requests

from tests.e2e.service import Service

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent for path in FOLDER.glob("*/uploads"))


def outgoing_flags(folder: Path, origin: str) -> list[str]:
    """What model_url and callback_url need."""
    (folder / "secret.ini").write_text(f"callback_secret = whsec_{'A' * 32}\n")
    return [f"--config={folder / 'secret.ini'}", f"--allowed-origins={origin}"]


def send(service: Service, uploads: Path, key: str, request: dict[str, Any]) -> requests.Response:
    """`parts` pairs a form's fields with names of uploads. Without any, the model is the body."""
    headers = {"Idempotency-Key": key}
    if "parts" not in request:
        body = (uploads / request["body"]).read_bytes()
        return service.request("POST", "/jobs", headers=headers, data=body, params=request["query"])
    parts = [(field, (name, (uploads / name).read_bytes())) for field, name in request["parts"]]
    fields = [(field, (None, value)) for field, value in request["fields"].items()]
    return service.request("POST", "/jobs", headers=headers, files=parts + fields)
