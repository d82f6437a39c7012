"""The zoo's weights are too small for int8 to gain, but the other passes take them."""

import pytest

from tests.models.catalogue import EXPORTS
from tests.quantize.judge import check_no_pair_saturates, drift, save_samples

each_export = pytest.mark.parametrize("export", EXPORTS, ids=str)


def usual_feeds(export):
    """A query that sees no key may give anything."""
    masks = (
        ("attention_mask" in feed and feed["attention_mask"][:, 0].all(), feed)
        for feed in export.feeds()
    )
    return [feed for is_seen, feed in masks if is_seen or not export.padding_is_free]


@each_export
@pytest.mark.parametrize(("name", "limit"), [("int8_weights", 0.04), ("int4_weights", 0.4)])
def test_blocks(program, export, name, limit):
    result = program.optimize(export.path, passes=f"default,{name}")
    assert result.fused[name] >= 4
    assert drift(export.model(), result, usual_feeds(export)) < limit


@each_export
def test_static(program, tmp_path, export):
    feeds = usual_feeds(export)
    samples = save_samples(tmp_path, feeds)
    result = program.optimize(export.path, passes="default,int8_static", samples=samples)
    check_no_pair_saturates(result.model)
    assert result.fused["int8_static"] >= 4
    assert drift(export.model(), result, feeds) < 0.15
