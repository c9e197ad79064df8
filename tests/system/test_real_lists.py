"""What a reader expects of lists on real data."""

import csv
import gzip
import json
import os
import re
import subprocess
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from palate import Client
from tests.support import DAY, PALATE, ROOT, environment, eventually, only_on, run_palate

TOY_STORY, TOY_STORY_2, SHINING, SCREAM, GODFATHER, PART_II = (
    "1",
    "3114",
    "1258",
    "1407",
    "858",
    "1221",
)
CHAMBER_OF_SECRETS = "5816"
SET_UP, FILM_SITE, SHOP_DATA, SHOP = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"), re.DOTALL
)


def follow(recipe, settings, folder, url=""):
    """Run it as printed, and give each list that it got."""
    path = f"{Path(PALATE).parent}:{os.environ['PATH']}"
    env = environment(settings) | {"PALATE_URL": url.rstrip("/"), "PATH": path}
    script = recipe.replace("curl ", "curl -w '\\n' ")
    printed = subprocess.check_output(["bash", "-ec", script], env=env, cwd=folder, text=True)
    answers = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return [[e["title"] for e in answer["items"]] for answer in answers if "items" in answer]


@only_on("sqlite")
def test_lists_of_films_make_sense(settings, real_data, request, tmp_path):
    films, ratings = (
        list(csv.DictReader((real_data / "ml-latest-small" / name).open(encoding="utf-8")))
        for name in ("movies.csv", "ratings.csv")
    )
    genres = {film["movieId"]: film["genres"].split("|") for film in films}
    by_fame = [item for item, _ in Counter(row["movieId"] for row in ratings).most_common()]
    run_palate(settings, "import", real_data / "ml-latest-small")
    run_palate(settings, "train", "--no-evaluate")
    url = str(request.getfixturevalue("api").base_url)
    palate, now = Client(url, "admin-key"), time.time()

    def for_visitor(given, n=10):
        return [entry.item for entry in palate.top_for_visitor(given, n).items]

    def having(genre, items):
        return [item for item in items if genre in genres[item]]

    assert len(having("Children", for_visitor({TOY_STORY: 5}))) >= 6
    assert len(having("Horror", for_visitor({SHINING: 5, SCREAM: 5}))) >= 6
    phases = [("Animation", 40, 1.08e9), ("Horror", 15, now - 6 * DAY)]
    changed = [
        {"item": item, "rating": 5, "timestamp": start + n * DAY / 3}
        for genre, size, start in phases
        for n, item in enumerate(having(genre, by_fame)[:size])
    ]
    assert len(having("Horror", for_visitor(changed))) >= 6
    stranger = for_visitor({}, 1000)
    assert PART_II not in for_visitor({GODFATHER: 0.5}, stranger.index(PART_II) + 1)

    entries = [entry for user in range(1, 611) for entry in palate.top(user, explain=True).items]
    assert sum(entry.item in by_fame[:100] for entry in entries) < len(entries) / 2
    assert min(reason.rating for entry in entries for reason in entry.because) >= 3.5

    def reach(item, users):
        return sum(item in [e.item for e in palate.top(user).items] for user in users) / len(users)

    def potters(**options):
        return sum("Potter" in e.title for e in palate.similar(CHAMBER_OF_SECRETS, **options).items)

    assert potters() >= 6 > 3 >= potters(diversity=0.5)
    palate.put_item("unrated", "Toy Story 5", genres[TOY_STORY])
    assert "unrated" in [entry.item for entry in palate.similar(TOY_STORY).items]
    assert palate.similar("unrated").items[0].title.startswith("Toy Story")
    palate.delete_item("unrated")
    asked = palate.top(n=5, rank_by="informative").items
    assert len({entry.title[:9] for entry in asked}) == 5

    palate.rate("lone", by_fame[-1], 5)
    assert len(set(for_visitor({})) & set(stranger[:10])) >= 9
    fans = [
        row["userId"]
        for row in ratings
        if row["movieId"] == TOY_STORY_2 and float(row["rating"]) >= 4
    ]
    for item, users in {"pushed": [f"fresh{n}" for n in range(20)], "sequel": fans[:20]}.items():
        palate.put_item(item, "Toy Story 5 (2027)", genres[TOY_STORY])
        palate.rate_many({"user": user, "item": item, "rating": 5} for user in users)
    eventually(lambda: reach("sequel", fans[20:]) > 0.5, 10)
    assert reach("pushed", range(1, 611, 3)) < 0.01

    rows = follow(SET_UP + FILM_SITE, settings, tmp_path, url)
    assert list(map(len, rows)) == [10] * 6 + [5, 10]
    assert {rating.item for rating in palate.ratings(611)} == {TOY_STORY, "364"}
    assert "\n611,5," in (tmp_path / "weekly.csv").read_text("utf-8")


@only_on("sqlite")
def test_the_shop_recipe(settings, real_data, request, tmp_path):
    with gzip.open(real_data / "online-retail/invoices.csv.gz") as lines:
        (tmp_path / "invoices.csv.gz").write_bytes(gzip.compress(b"".join(islice(lines, 30_000))))
    follow(SHOP_DATA, settings, tmp_path)
    url = str(request.getfixturevalue("api").base_url)
    rows = follow(SET_UP + SHOP, settings, tmp_path, url)
    assert list(map(len, rows)) == [10] * 8 + [3, 6]
    assert not set(rows[0]) & set(rows[1])
    assert set(rows[1]) <= {event.title for event in Client(url, "api-key").events(17850)}
    assert not any("WHITE HANGING HEART T-LIGHT HOLDER" in row for row in rows)
    assert any("REGENCY" in title for title in rows[7][:3])
