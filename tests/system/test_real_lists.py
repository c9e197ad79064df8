"""What a reader expects of lists on real data."""

import csv
import time
from collections import Counter

from palate import Client
from tests.support import DAY, eventually, only_on, run_palate

TOY_STORY, TOY_STORY_2, SHINING, SCREAM, GODFATHER, PART_II = (
    "1",
    "3114",
    "1258",
    "1407",
    "858",
    "1221",
)


@only_on("sqlite")
def test_lists_of_films_make_sense(settings, real_data, request):
    films, ratings = (
        list(csv.DictReader((real_data / "ml-latest-small" / name).open(encoding="utf-8")))
        for name in ("movies.csv", "ratings.csv")
    )
    genres = {film["movieId"]: film["genres"].split("|") for film in films}
    by_fame = [item for item, _ in Counter(row["movieId"] for row in ratings).most_common()]
    run_palate(settings, "import", real_data / "ml-latest-small")
    run_palate(settings, "train", "--no-evaluate")
    palate, now = Client(str(request.getfixturevalue("api").base_url), "admin-key"), time.time()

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
