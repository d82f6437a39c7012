"""How the dashboard's own files are served."""

import pytest
import requests

from tests.support.program import ROOT

STATIC = ROOT / "server/dashboard/static"
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg"}


@pytest.fixture
def client():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def test_every_file_is_served_without_a_token(guarded, client):
    files = {f"/static/{path.name}": path for path in STATIC.iterdir()}
    for route, path in (files | {"/": STATIC / "index.html"}).items():
        response = client.get(guarded.url + route)
        assert response.content == path.read_bytes()
        assert response.headers["Content-Type"].startswith(TYPES[path.suffix])
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    assert client.get(guarded.url + "/jobs").status_code == 401


def test_only_the_files_own_tag_saves_the_transfer(service, client):
    url = service.url + "/static/main.js"
    own, other = (client.get(each).headers["ETag"] for each in (url, service.url))
    assert client.get(url, headers={"If-None-Match": f"{other}, W/{own}"}).status_code == 304
    changed = client.get(url, headers={"If-None-Match": other})
    assert changed.content == (STATIC / "main.js").read_bytes()


@pytest.mark.parametrize("name", ["", "absent.js", "main.js/", "..%2Froute.c", "%ff"])
def test_other_names_are_not_found(service, client, name):
    assert client.get(f"{service.url}/static/{name}").json()["code"] == "not_found"
