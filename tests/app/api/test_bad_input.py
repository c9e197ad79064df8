import json
import time

import schemathesis
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from palate.contract import limits
from palate.store.state import get_state
from tests.support import ADMIN

GOOD = '{"user": "u", "item": "i", "rating": 3}'


def rating(**raw):
    fields = {"user": '"u"', "item": '"i"', "rating": "3"} | raw
    return "{" + ", ".join(f'"{name}": {value}' for name, value in fields.items()) + "}"


BAD_RATINGS = [
    *(
        (rating(rating=r), "rating")
        for r in ["NaN", "Infinity", "1e999", "true", '"3"', "null", "6"]
    ),
    *(
        (rating(user=u), "user")
        for u in ['""', '"."', '".."', '"a\\u0000"', '"a\\n"', "1.5", "true"]
    ),
    (rating(item=json.dumps("x" * 257)), "item"),
    (rating(user='"\\ud800"'), "JSON"),
    *(
        (rating(timestamp=t), "timestamp")
        for t in [time.time() + 1e6, '"soon"', "true", "NaN", "9" * 400]
    ),
    (rating(stars=3), "stars"),
    (f"[{GOOD}, {rating(rating='0')}]", "1.rating"),
    (f"[{GOOD}, {rating(item='[]')}]", "1.item"),
    ("[" + ",".join([GOOD] * (limits.BATCH + 1)) + "]", "10000"),
    ("[" * 100_000, "nested"),
    (b"\xff\xfe", "UTF-8"),
    ("", "body"),
]
BAD_REQUESTS = [
    ("PUT", "/users/u", '{"attributes": {"a": NaN}}', "attributes.a"),
    ("PUT", "/users/u", '{"attributes": {"a": {"b": 1}}}', "attributes.a"),
    ("PUT", "/users/u", '{"attributes": {"a\\u0000": 1}}', "attributes"),
    ("PUT", "/users/u", '{"age": 3}', "age"),
    ("PUT", "/items/i", '{"title": "a\\u0000"}', "title"),
    ("PUT", "/items/i", '{"hidden": "no"}', "hidden"),
    ("PUT", "/items/%2E%2E", "{}", "id"),
    ("GET", "/users/%00/top", None, "id"),
    ("GET", "/users/%ED%A0%80/top", None, "id"),
    ("GET", "/users/u/top?n=1001", None, "n"),
    ("GET", "/users/u/top?genres=Drama", None, "genres"),
    ("GET", "/predict?user=u", None, "item"),
    ("GET", "/items?q=%00", None, "q"),
    ("GET", "/users?cursor=99999999999", None, "cursor"),
    ("POST", "/admin/train", '{"model": "user-knn"}', "bayes"),
    ("POST", "/admin/train", '{"params": {"factors": 100000}}', "factors"),
    ("POST", "/admin/train", '{"params": {"factors": true}}', "factors"),
    ("POST", "/admin/train", '{"params": {"facters": 3}}', "facters"),
    ("POST", "/admin/evaluate", '{"params": {"facters": 3}}', "facters"),
    ("PUT", "/admin/settings", '{"scale": {"min": 5, "max": 1}}', "minimum"),
    ("POST", "/admin/import?encoding=rot13", "1,2,3", "encoding"),
]


def test_bad_input_is_named_and_changes_nothing(api, db):
    before = get_state(db)
    for method, path, body, named in [
        ("POST", "/ratings", *bad) for bad in BAD_RATINGS
    ] + BAD_REQUESTS:
        response = api.request(method, path, content=body)
        assert response.status_code == 422, (path, str(body)[:80], response.text)
        assert response.headers["content-type"] == "application/problem+json"
        assert named in response.json()["detail"]
    assert get_state(db) == before
    assert api.get("/admin/jobs").json()["jobs"] == []


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(api):
    body = b" " * (limits.BODY_BYTES + 1)
    assert api.post("/ratings", content=body).status_code == 413
    assert api.post("/ratings", content=iter([body])).status_code == 413


def test_unknown_routes_and_methods_are_problem_documents(api):
    assert api.get("/nothing").json()["status"] == 404
    assert api.patch("/ratings").json()["status"] == 405


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(live):
    schema = schemathesis.openapi.from_url(str(live.base_url.join("/openapi.json")))
    wanted = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 25
    for operation in operations:

        @hypothesis_settings(max_examples=24, suppress_health_check=list(HealthCheck))
        @given(
            operation.as_strategy()
            | operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)
        )
        def check(case):
            case.call_and_validate(headers=ADMIN, checks=wanted)

        check()


def test_epoch_times_may_be_text_and_other_text_gets_the_cure(api):
    def rate(timestamp):
        return api.post(
            "/ratings", json={"user": "u", "item": "i", "rating": 3, "timestamp": timestamp}
        )

    for text, stored in [
        ("20010101", 978307200),
        ("1700000000", 1.7e9),
        ("1700000000500", 1.7e9 + 0.5),
    ]:
        rate(text).raise_for_status()
        assert api.get("/users/u/ratings").json()["ratings"][0]["timestamp"] == stored
    assert "epoch seconds" in rate("yesterday").json()["detail"]


def test_an_id_in_the_query_must_be_given_once(api):
    api.post("/ratings", json={"user": "u", "item": "i", "rating": 3})
    for path in ("/user", "/user?id=", "/user?id=u&id=v", "/user/ratings?id=u", "/item?id=.."):
        assert api.delete(path).status_code == 422
    assert api.get("/admin/stats").json()["ratings"] == 1


def test_every_error_refers_to_the_one_problem_schema(api):
    document = api.get("/openapi.json").json()
    assert "detail" in document["components"]["schemas"]["Problem"]["properties"]
    for operation in (each for path in document["paths"].values() for each in path.values()):
        schema = operation["responses"]["4XX"]["content"]["application/problem+json"]["schema"]
        assert schema == {"$ref": "#/components/schemas/Problem"}
