import re

import pytest

from palate.settings import Settings
from palate_app.keys import load_keys

PUBLIC = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/metrics"}


def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    found = [(method.upper(), path) for path in paths for method in paths[path]]
    return [*found, ("GET", "/"), ("GET", "/docs"), ("GET", "/openapi.json")]


@pytest.mark.parametrize("access", ["keys", "open", "demo"])
def test_every_route_asks_for_the_right_key(serve_here, access):
    api = serve_here(access)
    assert len(routes(api)) > 30
    for method, template in routes(api):
        for_admin = template.startswith("/admin/") or (method, template) == ("GET", "/users")
        is_open = template in PUBLIC or (access != "keys" and not for_admin)
        expected = {
            "": None if is_open else 401,
            "Bearer wrong": None if is_open else 401,
            "Basic admin-key": None if is_open else 401,
            "Bearer api-key": 403 if for_admin else None,
            "bearer admin-key": None,
        }
        for header, refusal in expected.items():
            path = re.sub(r"{\w+}", "1", template)
            response = api.request(method, path, headers={"Authorization": header})
            status = response.status_code if response.status_code in (401, 403) else None
            assert status == refusal, (method, template, header)
            assert not refusal or "palate keys" in response.json()["detail"]


def test_no_other_spelling_reaches_an_admin_route(api):
    for path in ["/%61dmin/stats", "/admin%2Fstats", "/users/", "/%75sers", "/static/%2e%2e/users"]:
        assert api.get(path, headers={"Authorization": "Bearer api-key"}).status_code in (403, 404)


def test_the_demo_answers_only_its_own_pages_on_loopback(serve_here):
    api = serve_here("demo")
    own = str(api.base_url).rstrip("/")
    for headers in [{}, {"Host": "localhost:1"}, {"Host": "[::1]"}, {"Origin": own}]:
        assert api.get("/items", headers=headers).status_code == 200
    for headers in [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Origin": "https://example.com"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert api.get("/items", headers=headers).status_code == 403


def test_keys_are_generated_once_and_private(tmp_path):
    keys = load_keys(Settings(home=tmp_path))
    assert keys == load_keys(Settings(home=tmp_path))
    assert keys.admin != keys.api
    assert {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {
        "admin.key": 0o600,
        "api.key": 0o600,
    }
