"""Every claim about a real export holds at each of its input sizes, and nearly all is known."""

import pytest

from tests.models.catalogue import EXPORTS
from tests.shapes.claims import infer
from tests.shapes.observe import Observer


@pytest.mark.parametrize("optimize", [False, True], ids=["as_exported", "optimized"])
@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_claims_hold(tmp_path, export, optimize):
    claims = infer(export.model(), tmp_path, optimize=optimize)
    observer = Observer(claims.model, claims.shaped())
    for feed in export.feeds():
        claims.check(observer.run(feed))
    assert claims.open_values() == set()
