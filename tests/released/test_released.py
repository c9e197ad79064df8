"""A home that a release wrote opens whole, and answers as it did. `record.py` made them."""

import json
import re
import shutil
from pathlib import Path

import psycopg
import pytest

from palate_trainer.jobs.worker import Worker
from tests.released.record import answers
from tests.support import QUICK, finished


@pytest.fixture(params=["0.1.0"])
def expected(request, settings):
    database = "postgres" if settings.database_url else "sqlite"
    archive = Path(__file__).with_name(f"{request.param}-{database}.zip")
    shutil.unpack_archive(archive, settings.home)
    if settings.database_url:
        without_psql_commands = re.sub(r"(?m)^\\.*", "", (settings.home / "palate.sql").read_text())
        with psycopg.connect(settings.database_url.get_secret_value()) as connection:
            connection.execute(without_psql_commands)
    return json.loads((settings.home / "expected.json").read_text())


def assert_holds(now, then):
    """Later releases may add fields. Numbers may differ in their last place on other processors."""
    if isinstance(then, dict):
        for name in then:
            assert_holds(now[name], then[name])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=1.1e-4) if isinstance(then, float) else then)


def test_a_released_home_opens_whole_and_answers_as_it_did(expected, serve_here, request, settings):
    api = serve_here()
    for path, contents in expected["contents"].items():
        assert_holds([json.loads(line) for line in api.get(path).text.splitlines()], contents)
    assert len(expected["answers"]) == 9
    for version, answered in expected["answers"].items():
        api.post(f"/admin/models/{version}/activate").raise_for_status()
        assert_holds(answers(api), answered)

    job = api.post("/admin/train", json=QUICK).json()["id"]
    Worker(request.getfixturevalue("db"), settings).run_next()
    assert finished(api, job)["model_version"] == 10
