"""Claims in and after If, Loop and Scan."""

import pytest

from tests.shapes.cases import check_known, ints, model_of

BRANCHES = [{"c": c, "S": size} for c in (True, False) for size in (1, 4, 5)]
TRIPS = [{"n": n, "P": cache} for n in (0, 1, 3) for cache in (0, 2)]


@pytest.mark.parametrize(
    ("then", "result"),
    [
        ("a = Neg(x)", "y"),
        ("a = Concat<axis = 0>(x, x)", "open"),
        # Only this branch needs S to be 4, or 1.
        (ints("four", 4, 2) + "a = Reshape(x, four)", "open"),
        (ints("axis", 0) + "t = Squeeze(x, axis) a = Unsqueeze(t, axis)", "open"),
    ],
)
def test_if(tmp_path, then, result):
    body = f"""before = Relu(x)
        {result} = If(c) <then_branch = yes () => (float[?, ?] a) {{ {then} }},
                          else_branch = no () => (float[?, ?] b) {{ b = Abs(before) }}>"""
    check_known(model_of("bool c, float[S, 2] x", body), tmp_path, BRANCHES)


def loop(step, results):
    return f"""{results} = Loop(n, , cache, x) <body = turn (
            int64 open_i, bool open_go, float[?, ?] open_in, float[?, ?] state
        ) => (bool open_on, float[?, ?] open_out, float[?, ?] next, float[?, ?] row) {{
            open_on = Identity(open_go)
            next = Neg(state)
            row = Abs(next)
            {step}
        }}>"""


@pytest.mark.parametrize(
    "step",
    [
        "open_out = Concat<axis = 0>(open_in, state)",
        "open_out = Concat<axis = 1>(open_in, open_in)",
        "open_a = Concat<axis = 0>(open_in, state) open_out = Concat<axis = 0>(open_a, open_a)",
        """open_out = Loop(n, , open_in) <body = inner (
            int64 open_j, bool open_c, float[?, ?] open_p) => (bool open_d, float[?, ?] open_q) {
            open_d = Identity(open_c)
            open_q = Concat<axis = 0>(open_p, state)
        }>""",
    ],
    ids=["appends", "doubles", "does_both", "nests"],
)
def test_a_loop_grows_one_value_and_keeps_another(tmp_path, step):
    model = model_of("int64 n, float[P, 2] cache, float[S, 2] x", loop(step, "open, y, open_rows"))
    check_known(model, tmp_path, [trip for trip in TRIPS if trip["P"] or "axis = 0" in step])


def test_a_loop_that_swaps_its_values(tmp_path):
    body = """open_a, open_b = Loop(n, , x, z) <body = turn (
            int64 open_i, bool open_go, float[?] open_p, float[?] open_q
        ) => (bool open_on, float[?] open_r, float[?] open_s) {
            open_on = Identity(open_go)
            open_r = Neg(open_q)
            open_s = Neg(open_p)
        }>"""
    model = model_of("int64 n, float[S] x, float[T] z", body)
    check_known(model, tmp_path, [{"n": n} for n in range(4)])


@pytest.mark.parametrize(("axis_in", "axis_out"), [(0, 0), (1, 0), (-2, 1), (1, -1)])
def test_scan(tmp_path, axis_in, axis_out):
    body = f"""last, rows = Scan(start, x) <
        num_scan_inputs = 1, scan_input_axes = [{axis_in}], scan_output_axes = [{axis_out}],
        body = turn (float[?] sum, float[?, ?] item) => (float[?] next, float[?, ?] row) {{
            next = Neg(sum)
            row = Add(item, sum)
        }}>"""
    check_known(model_of("float[2] start, float[B, S, 2] x", body), tmp_path)
