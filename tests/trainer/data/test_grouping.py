from palate.signals.groups import group_rows
from palate_trainer.data.grouping import learn_groupings


def test_groupings_bracket_numbers_cross_names_and_drop_small_groups():
    users = [
        {"Age": 18 + n % 50, "gender": "FM"[n % 2], "occupation": n % 21, "email": f"{n}@x"}
        for n in range(420)
    ] + [{}, {"Age": None, "gender": "rare"}]
    crossed, occupation = learn_groupings(users, None, prefer_paper=True)
    assert (crossed.names, len(crossed.groups), len(crossed.edges[0])) == (["Age", "gender"], 16, 7)
    assert (len(occupation.groups), occupation.edges) == (21, [None])
    each = learn_groupings(users, None, prefer_paper=False)
    assert [grouping.names for grouping in each] == [["Age"], ["gender"], ["occupation"]]
    typed = group_rows(each, {"Age": 30, "gender": "F", "occupation": 3})
    assert typed == group_rows(each, {"Age": "30", "gender": "f", "occupation": 3.0})
    assert len(typed) == 3
    assert group_rows(each, {"Age": "old", "gender": "rare"}) == []
