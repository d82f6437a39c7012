"""Both models also run with the runtime's default options, under which it rewrites them."""

from tests.verify.calling import failed_sets, sets_that_ran, skipped_sets

DEFAULTS = "with the runtime's default options"


def sized(recorded, use="f = Cast<to = 1>(s) y = Mul(r, f)"):
    """The runtime's rewrites believe the recorded shape of `r`, and fold its Shape."""
    return f"""g (float[B,4] x) => (float[?,?] y) <float[{recorded},4] r> {{
        r = Relu(x) s = Shape<end = 1>(r) {use} }}"""


RESHAPE = "four = Constant<value_ints = [4]>() to = Concat<axis = 0>(s, four) y = Reshape(r, to)"


def crashing_if(condition, recorded="B"):
    """The CPU kernel aborts on position ids that have no batch axis. The condition drops it."""
    return f"""g (float[B,4] x) => (float[1,3,2] y) <float[{recorded},4] r,
        int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] many = {{99}},
        int32[1,3] first = {{0,1,2}}, float[3,2] w = {{1,2,3,4,5,6}}, float[2] g = {{1,1}}> {{
        r = Relu(x) s = Shape<end = 1>(r) c = {condition} start = Cast<to = 7>(c)
        real = Shape<end = 1>(x) none = Sub(real, real) narrow = Cast<to = 6>(none)
        ids = Add(first, narrow) dims = Shape(ids) late = Add(start, none)
        to = Slice(dims, late, two) positions = Reshape(ids, to)
        y, m = com.microsoft.EmbedLayerNormalization(ids, "", w, w, "", g, g, "", positions) }}"""


NEVER = crashing_if("Less(s, zero)")
WHEN_EMPTY = crashing_if("Equal(s, zero)")
WHEN_REWRITTEN = crashing_if("Equal(s, many)", recorded="99")


def test_a_difference_there_alone_is_a_mismatch(check):
    answer = check(sized("B"), sized("1"))
    assert answer["verdict"] == "mismatch"
    assert f"{DEFAULTS}, output y differs by" in answer["reason"]
    assert failed_sets(answer) == ["batch 3", "batch 2, low variance"]
    assert answer["sets"][1]["outputs"][0]["note"] == f"Only {DEFAULTS}."


def test_so_is_a_failure(check):
    answer = check(sized("B", RESHAPE), sized("1", RESHAPE))
    assert answer["verdict"] == "mismatch"
    assert f"The result does not run {DEFAULTS}" in answer["reason"]


def test_so_is_a_crash(check_by_command):
    answer = check_by_command(NEVER, WHEN_REWRITTEN)
    assert answer["verdict"] == "mismatch"
    assert answer["reason"] == (
        f'The result crashed ONNX Runtime (SIGABRT) on set "batch 1" {DEFAULTS}.'
    )


def test_a_result_may_share_what_the_rewrites_do_to_the_original(check):
    assert check(sized("1"), sized("1"))["verdict"] == "verified"


def test_a_result_may_escape_it(check):
    answer = check(sized("1"), sized("B"))
    assert answer["verdict"] == "verified"
    assert "rewrites change the original" in answer["sets"][1]["outputs"][0]["note"]


def test_a_set_that_the_original_fails_there_is_recorded(check):
    answer = check(sized("1", RESHAPE), sized("1", RESHAPE))
    assert answer["verdict"] == "verified"
    assert "batch 3" in sets_that_ran(answer)
    assert "The original does not run" in skipped_sets(answer)[f"batch 3, {DEFAULTS}"]


def test_an_original_that_crashes_there_is_compared_as_it_is_written(check_by_command):
    answer = check_by_command(WHEN_REWRITTEN, NEVER)
    assert answer["verdict"] == "verified"
    assert skipped_sets(answer) == {f"every set, {DEFAULTS}": "The original crashed ONNX Runtime."}


def test_an_unusual_set_that_crashes_the_original_is_skipped(check_by_command):
    answer = check_by_command(WHEN_EMPTY, WHEN_EMPTY)
    assert answer["verdict"] == "verified"
    assert skipped_sets(answer) == {"B = 0": "The original crashed ONNX Runtime."}


def test_one_that_crashes_the_result_alone_is_named(check_by_command):
    answer = check_by_command(NEVER, WHEN_EMPTY)
    assert answer["verdict"] == "mismatch"
    assert answer["reason"] == 'The result crashed ONNX Runtime (SIGABRT) on set "B = 0".'
