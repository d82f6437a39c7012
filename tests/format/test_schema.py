"""proto/onnx.proto describes the same wire format as the onnx package."""

import subprocess

import onnx
import pytest
from google.protobuf.descriptor_pb2 import (
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

from tests.support.program import ROOT

REFERENCE = FileDescriptorProto.FromString(onnx.ModelProto.DESCRIPTOR.file.serialized_pb)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "descriptors"
    command = ["protoc-c", f"--descriptor_set_out={path}", "onnx.proto"]
    subprocess.run(command, cwd=ROOT / "proto", check=True)
    return FileDescriptorSet.FromString(path.read_bytes()).file[0]


def messages(parents, prefix=""):
    found = {}
    for message in parents:
        found[prefix + message.name] = message
        found |= messages(message.nested_type, f"{prefix}{message.name}.")
    return found


def fields(message):
    return {field.name: describe(message, field) for field in message.field}


def describe(message, field):
    is_string = field.type == FieldDescriptorProto.TYPE_STRING
    in_oneof = field.HasField("oneof_index")
    return {
        "number": field.number,
        "label": field.label,
        "type": FieldDescriptorProto.TYPE_BYTES if is_string else field.type,
        "type_name": field.type_name,
        "packed": field.options.packed,
        "default": field.default_value,
        "oneof": message.oneof_decl[field.oneof_index].name if in_oneof else None,
    }


def enums(file):
    return {
        f"{name}.{enum.name}": {value.name: value.number for value in enum.value}
        for name, message in messages(file.message_type).items()
        for enum in message.enum_type
    }


def test_same_messages(ours):
    assert messages(ours.message_type).keys() == messages(REFERENCE.message_type).keys()


@pytest.mark.parametrize("name", messages(REFERENCE.message_type))
def test_same_fields(ours, name):
    want, got = (fields(messages(file.message_type)[name]) for file in (REFERENCE, ours))
    assert got == want


def test_same_enums(ours):
    assert enums(ours) == enums(REFERENCE)


def test_text_is_declared_as_bytes(ours):
    """protobuf-c would cut a `string` at its first NUL."""
    strings = [
        f"{name}.{field.name}"
        for name, message in messages(ours.message_type).items()
        for field in message.field
        if field.type == FieldDescriptorProto.TYPE_STRING
    ]
    assert strings == []
