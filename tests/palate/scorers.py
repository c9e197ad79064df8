"""Fitted models in use, for the tests of signals and lists."""

from functools import cache

import numpy as np
from hypothesis import strategies as st

from palate.registry import parse_settings
from palate.signals.history import Past
from palate.signals.scorer import Scorer
from palate_trainer.fitting import fit_model
from palate_trainer.run import Run
from tests.support import generated

RATINGS = st.dictionaries(st.integers(0, 199), st.integers(1, 5), max_size=120)


@cache
def scorer_for(name):
    data = generated(900, 200, 40)
    model = fit_model(name, data, parse_settings(name, {"epochs": 30}), Run()).model
    scorer = Scorer(model, data.scale)
    added = scorer.new_items.add([["Horror"], [], ["Drama", "New"]])
    scorer.new_items.rate({added[0]: (400, 4.9)})
    return scorer


def folded(scorer, ratings, attributes=None):
    return scorer.profile(
        Past.of_ratings(np.int32(list(ratings)), np.float64(list(ratings.values()))), attributes
    )
