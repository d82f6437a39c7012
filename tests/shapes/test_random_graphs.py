"""Seeded graphs in which what one node teaches about a size meets what another computes from it."""

import os
import random
from contextlib import suppress

import onnx

from tests.shapes.cases import ints, model_of
from tests.shapes.claims import infer
from tests.shapes.observe import Observer
from tests.support.feeds import make_feeds
from tests.support.releases import REFUSALS

GRAPHS = 2000 if os.environ.get("ONNXFUSE_ALL_CASES") else 100
INPUTS = "float[S, T] a, float[past, T] b, float[S, 4] c, float[U, 1] d"
NUMBERS = {"minus2": -2, "minus1": -1, "zero": 0, "one": 1, "two": 2, "three": 3, "many": 9}

# Each makes a matrix from the matrices x and y and the one-element lists m and n.
MATRICES = (
    "{out} = Add({x}, {y})",
    "{out} = MatMul({x}, {y})",
    "{out} = Transpose({x})",
    "{out} = Concat<axis = {bit}>({x}, {y})",
    "{out} = Slice({x}, {m}, {n}, {axis})",
    "{out} = Slice({x}, {m}, {n}, {axis}, {step})",
    "{out}_rest, {out} = Split<axis = {bit}, num_outputs = 2>({x})",
    "{out} = ReduceSum({x}, {axis})",
    "{out}_to = Concat<axis = 0>({m}, minus1) {out} = Reshape({x}, {out}_to)",
    "{out}_to = Shape({y}) {out} = Reshape({x}, {out}_to)",
    "{out}_to = Shape({y}) {out} = Expand({x}, {out}_to)",
    "{out}_by = Concat<axis = 0>(one, two) {out} = Tile({x}, {out}_by)",
)
LISTS = (
    "{out}_all = Shape({x}) {out} = Gather({out}_all, {axis})",
    "{out}_all = Shape({x}) {out}_0 = Gather({out}_all, {axis}) {out} = Sub({out}_0, {m})",
    "{out}_all = Shape({x}) {out}_0 = Gather({out}_all, {axis}) {out} = Div({out}_0, {step})",
    "{out} = Min({m}, {n})",
    "{out}_is = Less({m}, {n}) {out} = Where({out}_is, {n}, one)",
)


def random_model(draw):
    matrices, lists = ["a", "b", "c", "d"], list(NUMBERS)
    body = "".join(ints(name, number) for name, number in NUMBERS.items())
    for index in range(8):
        made, forms = (lists, LISTS) if index in (0, 2, 4) else (matrices, MATRICES)
        x, y = draw.choices(matrices + matrices[4:] * 2, k=2)
        m, n = draw.choices(lists + lists[len(NUMBERS) :] * 3, k=2)
        bit, step = draw.randrange(2), draw.choice(["minus1", "two", "three"])
        parts = {"x": x, "y": y, "m": m, "n": n, "bit": bit, "axis": ("zero", "one")[bit]}
        body += draw.choice(forms).format(out=f"v{index}", step=step, **parts) + "\n"
        made.append(f"v{index}")
    model = model_of(INPUTS, body)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in matrices[4:])
    return model


def random_sizes(draw):
    sizes = {name: draw.choice((1, 1, 2, 3, 4, 4)) for name in "STU"}
    return sizes | {"past": draw.choice((0, 0, 1, 4))}


def runs_of(claims, feeds):
    """By the feed's index, for those on which the model runs."""
    runs = {}
    with suppress(*REFUSALS):
        observer = Observer(claims.model, set())
        for index, feed in feeds.items():
            with suppress(*REFUSALS):
                runs[index] = observer.run(feed)
    return runs


def joins_misfits(model, run):
    """The standard forbids it, but the runtime joins an empty part of any shape."""
    for node in (node for node in model.graph.node if node.op_type == "Concat"):
        shapes = [run.outer[name].shape for name in node.input]
        if len(shapes[0]) == 2 and len({shape[1 - node.attribute[0].i] for shape in shapes}) > 1:
            return True
    return False


def check_graph(seed, scratch):
    """Whether the graph runs at any of the sizes drawn."""
    draw = random.Random(seed)
    model = random_model(draw)
    feeds = dict(enumerate(make_feeds(model, [random_sizes(draw) for _ in range(12)])))
    before, after = infer(model, scratch), infer(model, scratch, optimize=True)
    runs = runs_of(before, feeds)
    for run in runs.values():
        before.check(run)
    valid = {index: feeds[index] for index in runs if not joins_misfits(model, runs[index])}
    later_runs = runs_of(after, valid)
    assert later_runs.keys() == valid.keys()
    for index, run in later_runs.items():
        after.check(run)
        for value in model.graph.output:
            assert run.outer[value.name].shape == runs[index].outer[value.name].shape
    return bool(valid)


def test_claims_hold_before_and_after_the_passes(tmp_path):
    checked = 0
    for seed in range(GRAPHS):
        print(seed)  # The last line names the graph that failed.
        checked += check_graph(seed, tmp_path)
    print(f"{checked} of {GRAPHS} graphs ran")
    assert checked >= GRAPHS / 2
