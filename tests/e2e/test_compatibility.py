"""No name of a release is lost. releases/ has the list of each, which is never edited."""

from pathlib import Path

import pytest

from tests.e2e.contract import CONTRACT
from tests.e2e.public_names import public_names

RELEASES = sorted((Path(__file__).parent / "releases").glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_name_is_still_there(service, release):
    assert set(release.read_text().splitlines()) - public_names(service) == set()


def test_this_version_has_its_list():
    assert CONTRACT["info"]["version"] in [path.stem for path in RELEASES]
