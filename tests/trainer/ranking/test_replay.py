"""A question's features owe nothing to its future, and are the same in training and serving."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from palate.contract.schemas import ListOptions
from palate.job_requests import TrainRequest
from palate.lists import rankers
from palate.lists.query import Query
from palate.model_settings import BayesSettings
from palate.progress import SILENT
from palate.scale import Scale
from palate.signals.history import Past
from palate.signals.scorer import Scorer
from palate.store import items
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate.store.training import read_snapshot
from palate_app.serving.meter import Meter
from palate_app.serving.recommender import Recommender
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.loading import to_dataset
from palate_trainer.data.log import Log
from palate_trainer.jobs.publishing import publish
from palate_trainer.jobs.training import train
from palate_trainer.ranking.course import Course, fit_whole
from palate_trainer.ranking.questions import Window, is_dated
from palate_trainer.run import Run
from tests.support import DAY, GENRES, shop_events, store_requests

QUICK = {"epochs": 10, "factors": 3}


@cache
def mixed_rows():
    """The shop, where some also rate or dismiss, and ten items appear near the end."""
    rng, rows, rated = np.random.default_rng(4), [], set()
    for n, (user, item, kind, at, *_) in enumerate(shop_events()):
        item, luck = f"i{120 + n % 10}" if n > 7_750 and n % 3 == 0 else item, rng.random()
        if luck < 0.3 and (user, item) not in rated:
            rated.add((user, item))
            rows.append((user, item, float(rng.integers(1, 6)), at + n / 2**14))
        else:
            rows.append(
                (
                    user,
                    item,
                    "dismiss" if luck > 0.98 and n < 7_000 else kind,
                    at + n / 2**14,
                    None,
                    None,
                )
            )
    return sorted(rows, key=lambda row: row[3])


def dataset(rows):
    kinds = [{"dismiss": 1, "view": 2, "buy": 3}.get(row[2], 0) for row in rows]
    users, columns = (np.int32([row[n][1:] for row in rows]) for n in (0, 1))
    ratings = np.float32(
        [np.nan if kind else row[2] for row, kind in zip(rows, kinds, strict=True)]
    )
    log = Log.of(
        500, users, columns, np.float64([row[3] for row in rows]), np.int32(kinds), ratings
    )
    described = (
        [[GENRES[n % 4]] for n in range(130)],
        [f"Thing {chr(97 + n % 9)}" for n in range(130)],
    )
    return Dataset(
        None, Scale(1, 5), np.arange(1, 131, dtype=np.int32), [{}] * 500, *described
    ).with_log(log)


@pytest.mark.parametrize("place", [7_700, 7_801, 7_950])
def test_no_feature_depends_on_the_question_or_anything_after_it(place):
    def pool(rows):
        window = Window(data := dataset(rows), 7_700, 8_000)
        model = (
            Course("bayes", data, BayesSettings(**QUICK)).fit(known := window.known(), Run()).model
        )
        replay = window.serve(model, known)
        for earlier in range(7_700, place + 1):
            replay.advance(earlier)
        return replay.pool(Query(replay.profile(int(user[1:])), 10, at=at))

    rows = mixed_rows()
    user, _, _, at, *_ = rows[place]
    another_future = [
        (user, f"i{n % 130}", "buy", row[3], None, None) for n, row in enumerate(rows[place:])
    ]
    one, other = pool(rows), pool(rows[:place] + another_future)
    assert np.array_equal(one.rows, other.rows)
    assert np.array_equal(one.features, other.features)


def test_training_and_serving_compute_the_same_features(db, settings, monkeypatch):
    rows, first, pools = mixed_rows(), 7_700, []

    with db.write() as write:
        items.put_items(
            write,
            [
                (f"i{n}", {"title": f"Thing {'abc'[n % 3]}", "genres": [GENRES[n % 4]]})
                for n in range(130)
                if n != 119  # Nobody touches it, so a replay would never show it.
            ],
        )
    store_requests(db, [[row] for row in rows[:first]])
    request = TrainRequest(params=QUICK, evaluate=False)
    candidate = train(db, request, 1, SILENT)
    version = publish(db, settings, candidate, request, 0)
    server = Recommender(
        db, ProfileReader(db), get_state(db).instance, version, candidate.model, 2**20, Meter(db)
    )
    monkeypatch.setattr(
        rankers,
        "gather",
        lambda *given, gather=rankers.gather: pools.append(gather(*given)) or pools[-1],
    )
    places = range(7_840, 8_000, 20)
    for done, place in pairwise([first, *places]):
        for row in rows[done:place]:
            store_requests(db, [[row]])
        server.update_new_items()
        user, _, _, at, *_ = rows[place]
        server.top(user, server.profiles.current([user])[user], ListOptions(at=at))

    store_requests(db, [[row] for row in rows[places[-1] :]])
    snapshot = read_snapshot(db, SILENT)
    replay = Window(to_dataset(snapshot), first, len(rows)).serve(candidate.model, None)
    for place, served in zip(places, pools, strict=True):
        replay.advance(place)
        user, _, _, at, *_ = rows[place]
        taught = replay.pool(Query(replay.profile(snapshot.user_ids.index(user)), 10, at=at))
        assert np.array_equal(taught.rows, served.rows)
        assert taught.features == pytest.approx(served.features, rel=1e-3, abs=1e-5)


def test_the_day_of_an_import_is_no_date():
    imported = [(*row[:3], 1.7e9 + n // 1_000) for n, row in enumerate(mixed_rows())]
    one_busy_day = [(*row[:3], 1.7e9 + n) for n, row in enumerate(mixed_rows())]
    assert [is_dated(dataset(rows)) for rows in (imported, one_busy_day)] == [False, True]


def test_a_mood_carries_over_to_the_next_rating_and_then_fades():
    rng, rows = np.random.default_rng(5), []
    for user in range(400):
        unseen = rng.permutation(130).tolist()
        for start in rng.uniform(1.6e9, 1.6e9 + 900 * DAY, 3):
            mood = rng.choice([-1, 1])
            rows += [
                (f"u{user}", f"i{unseen.pop()}", float(3 + mood + rng.integers(-1, 2)), start + n)
                for n in range(8)
            ]
    data = dataset(rows)
    scorer = Scorer(fit_whole("bayes", data, BayesSettings(**QUICK), Run()).model, data.scale)
    times, stars = np.r_[np.arange(8), 1e8 + np.arange(8)], np.repeat([2.0, 4.0], 8)
    user = scorer.profile(
        Past(np.arange(16, dtype=np.int32), times, np.zeros(16, np.int32), stars), None
    )
    soon, much_later = (
        scorer.predict(user, np.int32([50]), at)["rating"][0] for at in (1e8 + 60, 2e8)
    )
    assert soon > 3.6
    assert much_later == pytest.approx(3, abs=0.25)
