"""Dims of one name may differ, and any dim may be 0. Each wrong twin forgets one of those."""

import pytest

from tests.verify.calling import failed_sets, sets_that_ran, skipped_sets

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
    float[4,2] table = {1, 2, 3, 4, 5, 6, 7, 8}, float[1,1,1,1] w = {2}>"""


def graph(inputs, output, body):
    return f"g ({inputs}) => ({output}) {CONSTANTS} {{ {body} }}"


def size_of(name, axis, result):
    return f"""{result}_shape = Shape<start = {axis}, end = {axis + 1}>({name})
        {result} = Cast<to = 1>({result}_shape)"""


def towers(counted, lengths=("S", "S")):
    """The mean of `a` times that of `b`, whose sum is divided by the length of `counted`."""
    return graph(
        f"float[B,{lengths[0]}] a, float[B,{lengths[1]}] b",
        "float[B,1] y",
        f"""{size_of(counted, 1, "n")} p = ReduceMean<axes = [1]>(a)
        s = ReduceSum(b, second) q = Div(s, n) y = Mul(p, q)""",
    )


def area(axis):
    body = f"{size_of('x', 2, 'h')} {size_of('x', axis, 'v')} c = Conv(x, w) n = Mul(h, v)"
    return graph("float[1,1,D,D] x", "float[1,1,?,?] y", body + " y = Div(c, n)")


def embedding(shape_from):
    return graph(
        "int64[B,S] ids, int64[B,S] position_ids",
        "float[?,?,2] y",
        f"""t = Gather(table, ids) p = Gather(table, position_ids) e = Add(t, p)
        s = Shape({shape_from}) y = Reshape<allowzero = 1>(e, s)""",
    )


def masked_towers(counted):
    """Each tower's ids and mask must agree, so no single input can take a length of its own."""
    tower = """{0}_e = Gather(table, {0}) {0}_f = Cast<to = 1>({0}_mask)
        {0}_m = Unsqueeze({0}_f, second) {0}_y = MatMul({0}_m, {0}_e)"""
    return graph(
        "int64[B,S] q, int64[B,S] d, int64[B,S] q_mask, int64[B,S] d_mask",
        "float[?,1,2] y",
        f"""{tower.format("q")} {tower.format("d")} {size_of(counted, 1, "n")}
        p = Mul(q_y, d_y) y = Div(p, n)""",
    )


def mean(divisor):
    body = f"""s = Shape(x) n = Gather(s, zero) m = {divisor} f = Cast<to = 1>(m)
        t = ReduceSum(x, first) y = Div(t, f)"""
    return graph("float[N,4] x", "float[1,4] y", body)


def guarded(condition):
    body = f"""s = Shape(x) n = Gather(s, one) c = {condition} y = If<
        then_branch = a () => (float[B,1] t) {{ t = ReduceMax<axes = [1]>(x) }},
        else_branch = b () => (float[B,1] e) {{ e = ReduceSum(x, second) }}>(c)"""
    return graph("float[B,N] x", "float[B,1] y", body)


def scores(counted):
    body = f"""{size_of(counted, 0, "n")} p = Gemm<transB = 1>(texts, images) y = Mul(p, n)"""
    return graph("float[batch,4] texts, float[batch,4] images", "float[?,?] y", body)


FAULTS = {
    "two lengths": (towers("b"), towers("a"), "S = 7, but 5 in b"),
    "height and width": (area(3), area(2), "D = 10, but 11 in axis 3 of x"),
    "two batches": (scores("images"), scores("texts"), "batch = 3, but 2 in images"),
    "one row of positions": (embedding("e"), embedding("p"), "B = 3, but 1 in position_ids"),
    "ids with their mask": (masked_towers("d"), masked_towers("q"), "S = 7, but 5 in q and q_mask"),
    "mean of none": (mean("Max(n, one)"), mean("Identity(n)"), "N = 0"),
    "guard for none": (guarded("Greater(n, zero)"), guarded("Equal(n, n)"), "N = 0"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_shows_on_unusual_sizes_alone(name, check):
    right, wrong, expected = FAULTS[name]
    answer = check(right, wrong)
    assert answer["verdict"] == "mismatch"
    assert expected in failed_sets(answer)
    assert all(" = " in each for each in failed_sets(answer))
    assert check(right, right)["verdict"] == "verified"


def test_the_result_may_give_axes_names_of_their_own(check):
    answer = check(towers("b"), towers("b", ("S", "S_b")).replace("[B,1] y", "[B_y,1] y"))
    assert answer["verdict"] == "verified"
    assert "S = 7, but 5 in b" in sets_that_ran(answer)


def test_floats_of_size_1_may_be_refused_but_not_misread(check):
    def model(body):
        return graph("float[B,4] k, float[B,4] v", "float[?,4] y", body)

    original = model("y = Add(k, v)")
    stack = "a = Unsqueeze(k, first) b = Unsqueeze(v, first) c = Concat<axis = 0>(a, b)"
    strict = model(f"{stack} y = ReduceSum<keepdims = 0>(c, first)")
    answer = check(original, strict)
    assert answer["verdict"] == "verified"
    assert "names of these axes" in skipped_sets(answer)["B = 3, but 1 in v"]
    cut = model("t = Add(k, v) n = Shape<end = 1>(v) y = Slice(t, first, n)")
    assert failed_sets(check(original, cut)) == ["B = 3, but 1 in v"]


def test_sizes_that_the_original_refuses_are_recorded(check):
    model = graph("float[B,S] a, float[B,S] b", "float[B,?] y", "y = Concat<axis = 1>(a, b)")
    answer = check(model, model)
    assert answer["verdict"] == "verified"
    assert set(skipped_sets(answer)) == {"unequal sizes of B", "1 against more of B"}
    assert "Concat" in skipped_sets(answer)["unequal sizes of B"]
    # Concat would take an empty batch beside a full one, and leave its output unwritten.
    assert [each for each in sets_that_ran(answer) if each.startswith("B =")] == ["B = 0"]


def test_a_model_that_was_traced_at_one_length_still_gets_unequal_sizes(check):
    def traced(counted):
        fixed = (
            "to = Constant<value_ints = [0, 5]>() r = Reshape(a, to) p = ReduceMean<axes = [1]>(r)"
        )
        return towers(counted).replace("p = ReduceMean<axes = [1]>(a)", fixed)

    assert "S = 5, but 3 in b" in failed_sets(check(traced("b"), traced("a")))


def test_nan_from_an_empty_input_need_not_be_kept(check):
    answer = check(mean("Identity(n)"), mean("Max(n, one)"))
    assert answer["verdict"] == "verified"
    assert "4 of 4 values are NaN in the original" in answer["sets"][-1]["outputs"][0]["note"]


def test_other_nans_and_every_infinity_must_be_kept(check):
    root, safe = "y = Sqrt(x)", "r = Relu(x) y = Sqrt(r)"
    answer = check(*(graph("float[N,4] x", "float[N,4] y", body) for body in (root, safe)))
    assert answer["verdict"] == "mismatch"
    highest, clamped = guarded("Equal(n, n)"), guarded("Greater(n, zero)")
    assert failed_sets(check(highest, clamped)) == ["N = 0"]


def test_batch_1_allows_no_other_batch(check):
    assert check(scores("images"), scores("texts"), assume=["batch_1"])["verdict"] == "verified"
    assert check(*FAULTS["mean of none"][:2], assume=["batch_1"])["verdict"] == "verified"


def test_right_padding_keeps_a_mask_as_long_as_its_keys(check):
    def model(counted):
        body = f"f = Cast<to = 1>(mask) p = Mul(x, f) {size_of(counted, 1, 'n')} y = Div(p, n)"
        return graph("float[B,S] x, int64[B,S] mask", "float[?,?] y", body)

    assert "S = 7, but 1 in mask" in failed_sets(check(model("x"), model("mask")))
    assert check(model("x"), model("mask"), assume=["right_padding"])["verdict"] == "verified"
    answer = check(masked_towers("d"), masked_towers("q"), assume=["right_padding"])
    assert answer["verdict"] == "mismatch"


def test_a_rate_stays_near_1(check):
    """It sets a size here, which other values would make negative or enormous."""

    def stretched(count):
        body = f"""f = Cast<to = 1>(second) many = Div(f, speed) up = Ceil(many)
            c = Cast<to = 7>(up) two = Add(one, one) n = {count} y = Expand(speed, n)"""
        return graph("float[1] speed", "float[?] y", body)

    answer = check(stretched("Identity(c)"), stretched("Clip(c, one, two)"))
    assert (answer["verdict"], skipped_sets(answer)) == ("verified", {})
