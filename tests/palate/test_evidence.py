import numpy as np
import pytest

from palate.evidence import Tally, is_unbalanced, weigh
from palate.list_ids import ListIds, mark_of


def share_with_a_winner(rates, step=(200, 200, 200), experiments=1_000, looks=50):
    step = np.array(step[: len(rates)])
    converted = np.random.default_rng(0).binomial(step, rates, (experiments, looks, len(rates)))
    users = np.outer(np.arange(1, looks + 1), step).tolist()
    return np.mean(
        [
            any(
                weigh(list(map(Tally, *look)), 0.1).winner is not None
                for look in zip(users, own, strict=True)
            )
            for own in converted.cumsum(axis=1).tolist()
        ]
    )


@pytest.mark.parametrize(("rate", "step"), [(0.1, (200, 200)), (0.002, (950, 50)), (0.5, (4, 4))])
def test_equal_arms_seldom_have_a_winner_however_often_one_looks(rate, step):
    assert share_with_a_winner([rate, rate], step) <= 0.05


def test_a_lift_of_a_fifth_is_found():
    assert share_with_a_winner([0.1, 0.12]) >= 0.8


def test_conclusions():
    assert weigh([Tally(0, 0), Tally(3, 3)], 0.1).conclusion == "too early"
    assert weigh([Tally(100, 0), Tally(100, 50)], 0.1).winner == 1
    assert weigh([Tally(10**4, 500), Tally(10**4, 900), Tally(10**4, 905)], 0.1).winner is None
    same = weigh([Tally(10**5, 10_000), Tally(10**5, 10_050)], 0.1)
    assert same.conclusion == "no difference"
    assert same.intervals[1] == pytest.approx((-0.044, 0.054), abs=0.001)
    assert is_unbalanced([5_000, 4_400], [0.5, 0.5])
    assert not is_unbalanced([9_050, 950], [0.9, 0.1])


def test_a_list_id_is_good_for_a_month_under_its_own_secret():
    list_id = ListIds("ours").issue(100, "home", 3)
    assert ListIds("ours").read(list_id, 130) == (100, mark_of("home"), 3)
    assert ListIds("ours").read(list_id, 131) is ListIds("theirs").read(list_id, 100) is None
    assert not any(
        ListIds("ours").read(list_id[:n] + "é0"[list_id[n] != "0"] + list_id[n + 1 :], 100)
        for n in range(len(list_id))
    )
