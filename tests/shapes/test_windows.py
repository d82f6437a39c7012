"""Convolutions and pools, down to inputs that are smaller than the window."""

from itertools import product

import pytest

from tests.shapes.cases import check, check_known, ints, model_of

PADDINGS = ["pads = [0, 0]", "pads = [1, 1]", "pads = [0, 2]", 'auto_pad = "VALID"']
SAME = ['auto_pad = "SAME_UPPER"', 'auto_pad = "SAME_LOWER"']
SCALE_AND_ZERO = "s = Constant<value = float {0.5}>() z = Constant<value = uint8 {1}>()"


@pytest.mark.parametrize("padding", PADDINGS + SAME)
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pools(tmp_path, op, ceil_mode, padding):
    for stride, dilation in product((1, 2, 4), ("", ", dilations = [1]", ", dilations = [2]")):
        body = f"""y = {op}<kernel_shape = [3], strides = [{stride}], ceil_mode = {ceil_mode},
                            {padding}{dilation}>(x)"""
        may_start_in_padding = ceil_mode and (stride == 4 or (stride == 2 and "2]" in padding))
        verify = check if padding in SAME or may_start_in_padding else check_known
        verify(model_of("float[1, 2, S] x", body), tmp_path)


@pytest.mark.parametrize("padding", PADDINGS + SAME)
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions(tmp_path, op, padding):
    for stride, dilation in product((1, 2, 4), (1,) if padding in SAME else (1, 2)):
        body = (
            f"y = {op}<strides = [{stride}], dilations = [{dilation}], group = 2, {padding}>(x, w)"
        )
        verify = check if padding in SAME and op == "ConvTranspose" else check_known
        verify(model_of("float[1, 4, S] x, float[4, 2, 3] w", body), tmp_path)


@pytest.mark.parametrize(
    "body",
    [
        "y = ConvInteger<strides = [2, 1]>(x, w)",
        "y = QLinearConv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, s, z, w, s, z, s, z)",
        "y = MatMulInteger(x, w)",
        "y = QLinearMatMul(x, s, z, w, s, z, s, z)",
        "a = DequantizeLinear(x, s, z) b = QuantizeLinear(a, s) c, d, e = DynamicQuantizeLinear(a)",
    ],
)
def test_quantized(tmp_path, body):
    inputs = "uint8[B, 2, H, W] x, uint8[3, 2, 3, 3] w"
    check_known(model_of(inputs, f"{SCALE_AND_ZERO} {body}"), tmp_path)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[B, 2, H, W] x, float[B, 3, S, 2] grid", "y = GridSample(x, grid)"),
        ("float[B, S, 2] x, bool[S] keep", "open = Compress<axis = 1>(x, keep)"),
        ("float[B, 2, H, W] x", "y = GlobalLpPool(x)"),
        (
            "float[B, 8, H, W] x",
            "a = DepthToSpace<blocksize = 2>(x) y = SpaceToDepth<blocksize = 4>(a)",
        ),
        (
            "float[B, 12, S] x",
            ints("image", 3, 3) + ints("block", 2, 2) + "y = Col2Im(x, image, block)",
        ),
        ("float[B, S, 1] x, float[4] w", "step = Constant<value_int = 2>() y = STFT(x, step, w)"),
        (
            "float[S, B, 3] x, float[2, 8, 3] w, float[2, 8, 2] r",
            'y, h, c = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r)',
        ),
        (
            "float[S, B, 3] x, float[1, 6, 3] w, float[1, 6, 2] r",
            "y, h = GRU<hidden_size = 2>(x, w, r)",
        ),
    ],
)
def test_images_and_signals(tmp_path, inputs, body):
    check_known(model_of(inputs, body), tmp_path)
