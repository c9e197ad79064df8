import json
import re
import shlex
import subprocess
import sys

from tests.support import PALATE, check_demo, environment, fill, only_on, run_palate


def test_help_leaves_the_numeric_stack_alone():
    command = [sys.executable, "-X", "importtime", PALATE, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "evaluate" in done.stdout
    assert not re.search(r"\| +(numpy|numba|scipy|sqlalchemy|fastapi)$", done.stderr, re.MULTILINE)


@only_on("sqlite")
def test_the_commands_in_turn(settings, db, tmp_path):
    def answer(*arguments):
        return json.loads(run_palate(settings, *arguments, "--json").stdout)

    fill(db)
    first = answer("train", "--model", "bcs-user", "--set", "groupings=club", "--set", "factors=4")
    assert (first["version"], first["model"], first["settings"]["factors"]) == (1, "bcs-user", 4)
    assert first["metrics"]["rmse"] < first["metrics"]["baseline_rmse"]
    tuned = run_palate(settings, "tune", "--model", "baseline", "--trials", 3).stdout.splitlines()[
        -1
    ]
    assert answer(*shlex.split(tuned)[1:], "--no-evaluate")["metrics"] is None
    assert "pinned" in run_palate(settings, "models", "activate", 1).stdout
    run_palate(settings, "models", "delete", 2)
    assert [version["version"] for version in answer("models")["models"]] == [1]

    (tmp_path / "test.tsv").write_text("u1\ti1\t5\nu2\ti1\t2\n")
    models = ["--model", "mf", "--model", "user-mean", "--report", tmp_path / "report.html"]
    entries = answer("evaluate", *models, "--test", tmp_path / "test.tsv")
    assert [(entry["model"], entry["test_ratings"]) for entry in entries] == [
        ("mf", 2),
        ("user-mean", 2),
    ]
    assert "most liked" in run_palate(settings, "evaluate", *models, "--folds", 2).stdout
    assert (tmp_path / "report.html").read_text().count("<polyline") == 8

    run_palate(settings, "export", tmp_path / "all.csv.gz")
    assert answer("import", tmp_path / "all.csv.gz")["stored"] == 5000
    assert answer("settings", "--scale", "-5:5")["liked_above"] == 1.25


@only_on("sqlite")
def test_a_failure_is_one_line_that_names_the_cause(settings, db, tmp_path):
    for arguments, cause in [
        (["import", tmp_path / "absent.csv"], "no file or folder"),
        (["train", "--model", "svd"], "'svdpp'"),
        (["train", "--set", "factors=many"], "factors"),
        (["train"], "no ratings"),
        (["export", tmp_path / "out.xlsx"], ".parquet"),
        (["models", "activate", 7], "no version 7"),
    ]:
        [line] = run_palate(settings, *arguments, fails=True).stderr.splitlines()
        assert cause in line


@only_on("sqlite")
def test_the_demo_leaves_the_users_own_store_alone(spawn, settings, tmp_path):
    check_demo(
        spawn,
        [PALATE],
        environment(settings, database_url=f"sqlite:///{tmp_path}/own.db"),
        tmp_path,
    )
    assert not settings.home.exists()
    assert not (tmp_path / "own.db").exists()
