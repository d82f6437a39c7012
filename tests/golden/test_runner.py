"""The checks that every case relies on do notice a wrong result."""

import pytest

from tests.golden.canonical import canonical
from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.promises import check_rest_is_kept
from tests.support.runtime import check_same_outputs

PLAIN = "{ a = Softmax<axis = 0>(x) k = Constant<value_float = 2.0>() y = Sub(a, k) }"


def model(body, inputs="float[B, S] x"):
    return parse(f'<ir_version: 9, opset_import: ["" : 20]> g ({inputs}) => (float[B, S] y) {body}')


def test_canonical_form_ignores_names_order_and_storage():
    other = model("<float two = {2}> { y = Sub(b, two) b = Softmax<axis = 0>(x) }")
    assert canonical(other.graph) == canonical(model(PLAIN).graph)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("axis = 0", "axis = 1"),
        ("2.0", "2.0000002"),
        ("a, k", "k, a"),
        ("Sub", "vendor.Sub"),
        ("}", "dead = Neg(x) }"),
        ("{", "<float unused = {1}> {"),
    ],
)
def test_canonical_form_shows_everything_else(old, new):
    assert canonical(model(PLAIN.replace(old, new)).graph) != canonical(model(PLAIN).graph)


def test_the_two_forms_of_gelu_are_told_apart():
    exact, tanh = model("{ y = Gelu(x) }"), model('{ y = Gelu<approximate = "tanh">(x) }')
    with pytest.raises(AssertionError, match="output y"):
        check_same_outputs(exact, tanh, make_feeds(exact))


def test_the_lossy_tolerance_admits_the_tanh_form_and_not_the_sigmoid_form():
    exact, tanh = model("{ y = Gelu(x) }"), model('{ y = Gelu<approximate = "tanh">(x) }')
    sigmoid = model("<float k = {1.702}> { a = Mul(x, k) s = Sigmoid(a) y = Mul(x, s) }")
    check_same_outputs(exact, tanh, make_feeds(exact), exact=False)
    with pytest.raises(AssertionError, match="output y"):
        check_same_outputs(exact, sigmoid, make_feeds(exact), exact=False)


def test_a_changed_interface_is_noticed():
    with pytest.raises(AssertionError):
        check_rest_is_kept(model(PLAIN), model(PLAIN, inputs="float[B, 4] x"))
