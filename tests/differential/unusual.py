"""Inputs that an export's author seldom tries: empty, unequal under one name, or without a key."""

from collections import defaultdict
from random import Random

import numpy as np
import onnx

from tests.differential import padding
from tests.support.feeds import Feed

Axis = tuple[str, int]  # An input, and one of its axes.

USUAL = "usual"
EMPTY = "empty"
UNEQUAL = "unequal under one name"
ONE = "1 against n under one name"
BLIND = "a sample with no visible key"
LEFT = "left padding"
KINDS = (USUAL, EMPTY, UNEQUAL, ONE, BLIND, LEFT)

CACHE_DIMS = {"P", "past"}
KEY_DIMS = {*CACHE_DIMS, "S", "sequence"}  # A mask over a cache grows with each.


def unusual_feeds(random: Random, graph: onnx.GraphProto, feeds: list[Feed]) -> list[Feed]:
    """Drawn blindly, so the original refuses many."""
    base = max(feeds, key=lambda feed: sum(x.size for x in feed.values()))
    named = _named_axes(graph, base)
    drawn = [
        _with_size(base, named, name, 0) for name in random.sample(list(named), min(2, len(named)))
    ]
    shared = [axes for axes in named.values() if len(axes) > 1]
    # Concat lets an empty operand differ in its other dims, and leaves that memory unwritten.
    other = random.choice([2, 6] if named.keys() & CACHE_DIMS else [0, 2, 6])
    for size in (1, 1, 1, other) if shared else ():
        axes = random.choice(shared)
        some = random.sample(axes, random.choice([1, random.randrange(1, len(axes))]))
        drawn.append(_resized(base, dict.fromkeys(some, size)))
    if padding.masks(base):
        drawn += [_padded(random, base, *how) for how in ((True, False), (False, True))]
        drawn.append(_padded(random, random.choice([*feeds, *drawn]), True, True))
    distinct = {_outline(feed): feed for feed in drawn}
    return [feed for outline, feed in distinct.items() if outline not in map(_outline, feeds)]


def share_a_name(random: Random, graph: onnx.GraphProto) -> str:
    """Two dims get one name, as export configurations give a height and a width."""
    values = (*graph.input, *graph.output)
    dims = [dim for value in values for dim in value.type.tensor_type.shape.dim if dim.dim_param]
    names = sorted({dim.dim_param for dim in dims})
    if len(names) < 2:
        return "no name to share"
    old, new = random.sample(names, 2)
    for dim in dims:
        if dim.dim_param == old:
            dim.dim_param = new
    return f"called {old} {new}"


def kinds_of(graph: onnx.GraphProto, feed: Feed, is_usual: bool) -> list[str]:
    """By what the feed holds. The usual feeds' empty caches do not count as empty."""
    sizes = [{_size(feed, axis) for axis in axes} for axes in _named_axes(graph, feed).values()]
    holds = {
        USUAL: is_usual,
        EMPTY: not is_usual and any(x.size == 0 for x in feed.values()),
        UNEQUAL: any(len(each - {1}) > 1 for each in sizes),
        ONE: any(1 in each and max(each) > 1 for each in sizes),
        BLIND: padding.has_blind_sample(feed),
        LEFT: padding.has_left_padding(feed),
    }
    return [kind for kind in KINDS if holds[kind]]


def has_lone_float(graph: onnx.GraphProto, feed: Feed) -> bool:
    """Whether a float input other than a mask has length 1 where an axis of its name has not."""
    return any(
        feed[name].dtype.kind == "f" and not padding.is_mask(name) and feed[name].shape[at] == 1
        for axes in _named_axes(graph, feed).values()
        if any(_size(feed, axis) != 1 for axis in axes)
        for name, at in axes
    )


def _named_axes(graph: onnx.GraphProto, feed: Feed) -> dict[str, list[Axis]]:
    named = defaultdict(list)
    for value in graph.input:
        for at, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.dim_param and value.name in feed:
                named[dim.dim_param].append((value.name, at))
    return named


def _size(feed: Feed, axis: Axis) -> int:
    return int(feed[axis[0]].shape[axis[1]])


def _with_size(feed: Feed, named: dict[str, list[Axis]], name: str, size: int) -> Feed:
    sizes = dict.fromkeys(named[name], size)
    if name in KEY_DIMS:
        growth = size - _size(feed, named[name][0])
        for axis, *others in named.values():
            if not others and padding.is_mask(axis[0]) and axis[1] == feed[axis[0]].ndim - 1:
                sizes.setdefault(axis, max(0, _size(feed, axis) + growth))
    return _resized(feed, sizes)


def _resized(feed: Feed, sizes: dict[Axis, int]) -> Feed:
    """Cut or repeated, which keeps ids inside their tables."""
    feed = dict(feed)
    for (name, at), size in sizes.items():
        x = feed[name]
        if x.size:
            feed[name] = x.take(np.arange(size), at, mode="wrap")
        else:
            feed[name] = np.zeros((*x.shape[:at], size, *x.shape[at + 1 :]), x.dtype)
    return feed


def _padded(random: Random, feed: Feed, blind: bool, left: bool) -> Feed:
    feed = dict(feed)
    for name, old in padding.masks(feed).items():
        length = old.shape[-1]
        starts = [random.randrange(length) if left else 0 for _ in range(old.size // length)]
        starts[0] = max(starts[0], int(left and length > 1))
        if blind:
            starts[random.randrange(len(starts))] = length
        visible = (np.arange(length) >= np.array(starts)[:, None]).reshape(old.shape)
        feed[name] = padding.as_mask(visible, feed[name].dtype, random.choice(padding.FILLS))
    return feed


def _outline(feed: Feed) -> str:
    """All that tells feeds apart, as their floats are drawn later."""
    return str(
        ([x.shape for x in feed.values()], [x.tolist() for x in padding.masks(feed).values()])
    )
