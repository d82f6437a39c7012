"""Checks real responses against openapi.yaml."""

import json
import re
from functools import reduce
from typing import Any
from urllib.parse import urlsplit

import requests
import yaml
from jsonschema import Draft202012Validator

from tests.support.program import ROOT

CONTRACT_PATH = ROOT / "openapi.yaml"
CONTRACT = yaml.safe_load(CONTRACT_PATH.read_text())


def _check_schema(instance: Any, schema: dict[str, Any]) -> None:
    Draft202012Validator(schema | {"components": CONTRACT["components"]}).validate(instance)


def check_response(response: requests.Response) -> None:
    path = re.sub("^/jobs/[0-9a-f]{32}", "/jobs/{id}", urlsplit(response.url).path)
    operations = CONTRACT["paths"].get(path)
    operation = (operations or {}).get(response.request.method.lower())
    if response.status_code == 204 and operation:
        assert "204" in operation["responses"]
        return
    media_type = response.headers["Content-Type"].partition(";")[0]
    if operation is None:
        assert response.status_code == (405 if operations else 404)
        assert media_type == "application/problem+json"
        _check_schema(response.json(), {"$ref": "#/components/schemas/Problem"})
        return

    promised = _resolve(operation["responses"][str(response.status_code)])
    content = promised["content"][media_type]
    if media_type.endswith("json"):
        _check_schema(response.json(), content["schema"])
    for name, header in promised.get("headers", {}).items():
        if name in response.headers or _resolve(header).get("required"):
            _check_header(response.headers[name], _resolve(header))


def _check_header(value: str, header: dict[str, Any]) -> None:
    if "content" in header:
        _check_schema(json.loads(value), header["content"]["application/json"]["schema"])
    elif header["schema"].get("type") == "integer":
        _check_schema(int(value), header["schema"])
    else:
        _check_schema(value, header["schema"])


def _resolve(node: dict[str, Any]) -> dict[str, Any]:
    if "$ref" not in node:
        return node
    return reduce(dict.__getitem__, node["$ref"].split("/")[1:], CONTRACT)
