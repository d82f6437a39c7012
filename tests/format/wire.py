"""Write protobuf by hand, for encodings that the protobuf library will not produce."""

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def varint(value: int) -> bytes:
    value &= (1 << 64) - 1
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def tag(number: int, wire_type: int) -> bytes:
    return varint(number << 3 | wire_type)


def integer(number: int, value: int) -> bytes:
    return tag(number, VARINT) + varint(value)


def delimited(number: int, payload: bytes) -> bytes:
    return tag(number, BYTES) + varint(len(payload)) + payload


def model_around(graph: bytes) -> bytes:
    """A ModelProto of IR version 8 and opset 17."""
    return integer(1, 8) + delimited(7, graph) + delimited(8, integer(2, 17))
