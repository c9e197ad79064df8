import random
from collections import Counter
from contextlib import suppress

from palate.errors import NotFound
from palate.store.dump import dump
from palate.store.events import delete_events
from palate.store.items import delete_item
from palate.store.merging import merge_user
from palate.store.requests import Posted, store_requests
from palate.store.stats import get_stats
from palate.store.users import delete_user


def test_the_counts_equal_a_scan_after_any_writes(db):
    rng = random.Random(0)

    def post():
        choices = "uvwx", "abc", ["view", "buy", "dismiss"], [1e9, 1e9 + 1], [None], [None]
        store_requests(db, [Posted(events=[tuple(map(rng.choice, choices)) for _ in range(9)])])

    changes = [
        *[post] * 3,
        lambda: merge_user(db, *rng.sample("uvwx", 2)),
        lambda: delete_events(db, rng.choice("uvwx"), rng.choice(["view", None]), "a"),
        lambda: delete_user(db, rng.choice("uvwx")),
        lambda: delete_item(db, rng.choice("abc")),
    ]
    for _ in range(60):
        with suppress(NotFound):
            rng.choice(changes)()
        scanned = Counter(row[2] for rows in dump(db, "events") for row in rows)
        assert get_stats(db).event_types == scanned
