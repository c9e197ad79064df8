"""The counting signals against plain numpy."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.kernels.bits import pack
from palate.scale import Scale
from palate.signals.decayed import TALLY, count, find_leaders, leading, new_clock
from palate.signals.history import Past, read_history
from palate_trainer.signals.sequence import fit_sequence
from tests.support import generated

HALF_LIVES = np.array([3, 10, 30, 100, 300, np.inf])


@given(seed=st.integers(0, 99), banned=st.integers(0, 390))
def test_decayed_counts_and_their_leaders_are_exact(seed, banned):
    rows = np.int32(400 * np.random.default_rng(seed).random(3_000) ** 2)
    tallies, clock = np.zeros(400, TALLY), new_clock(HALF_LIVES)
    count(tallies, clock, leaders := find_leaders(tallies), rows, np.ones(len(rows)))
    exact = np.array(
        [np.bincount(rows, 0.5 ** (np.arange(3_000)[::-1] / h), 400) for h in HALF_LIVES]
    )
    assert pytest.approx(exact, rel=1e-4, abs=1e-9) == tallies["counts"].T / clock["units"].T
    eligible = pack(np.arange(400) >= banned)
    found = leading(tallies, leaders, np.full(6, 5, np.int32), eligible).reshape(6, 5)
    best = np.sort(exact[:, banned:])[:, :-6:-1]
    assert np.take_along_axis(exact, found, 1) == pytest.approx(best, rel=1e-4, abs=1e-9)


def test_what_comes_after_is_a_damped_count():
    data, pairs = generated(60, 32, 16), Counter()
    log, shares = data.log, data.shares
    for a, b in ((a, a + step) for a in range(len(log)) for step in range(1, 13)):
        if b < len(log) and log.users[a] == log.users[b]:
            pairs[log.columns[a], log.columns[b]] += shares[a] * shares[b] / (b - a)
    sizes = np.bincount(log.columns, shares) + 3
    after, before = fit_sequence(data, np.arange(32, dtype=np.int32))
    for table, turn in ((after, 1), (before, -1)):
        found = {
            (a, b): weight
            for a in range(32)
            for b, weight in table.entries[slice(*table.spans[a])].tolist()
        }
        turned = {pair[::turn]: total for pair, total in pairs.items()}
        assert found == pytest.approx(
            {(a, b): n * sizes[a] ** -0.7 * sizes[b] ** -0.2 for (a, b), n in turned.items()},
            rel=1e-4,
        )


def test_a_basket_shares_its_weight_and_a_loathed_item_counts_against():
    times, ratings = np.float64([9e3, 9e3, 8e3, 0]), np.float64([np.nan, np.nan, 1, np.nan])
    past = Past(np.int32([4, 5, 6, 4]), times, np.int32([2, 2, 0, 2]), ratings)
    history = read_history(past, Scale(1, 5), np.ones(3, "f4"))
    assert history.readings[:, :2] == pytest.approx(
        np.array([[0.5, 0.85], [0.5, 0.85], [0, -0.4 * 0.49], [0, 0.343]])
    )
    assert (history.visits, history.visit_start, history.visit_length) == (2, 8e3, 3)
    assert history.touched[["row", "visits", "is_liked"]].tolist() == [
        (4, 2, True),
        (5, 1, True),
        (6, 1, False),
    ]
