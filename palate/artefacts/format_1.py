"""Read format 1, which kept all of a model in one set of arrays, as each part's first format."""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

_RENAMED = {
    "item_keys": "items.keys",
    "taste": "rating.factors",
    "prior_mean": "rating.prior_mean",
    "prior_precision": "rating.prior_precision",
    "blur": "rating.item_covariance",
    "spread": "rating.prior_variances",
    "context": "rating.context",
    "class_edges": "rating.class_edges",
    "group_taste": "rating.group_effects",
    "levels": "rating.levels",
    "cuts": "rating.cuts",
    "genre_taste": "rating.genre_effects",
    "picks": "picks.vectors",
    "group_picks": "picks.group_effects",
    "genre_picks": "picks.genre_effects",
}
_VALUES = {
    "items": ["genres", "rated_items"],
    "groups": ["groupings"],
    "rating": ["centre", "unit", "noise", "discrete", "short_profile"],
    "picks": ["users"],
}
_TRAITS = {
    "rating": (slice(0, 4), ["offset", "precision", "variance", "count"]),
    "picks": (slice(4, 8), ["popularity", "norm", "later_popularity", "weight"]),
}


def split_into_parts(
    values: dict[str, Any], arrays: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest's `parts`, and the arrays under their present names."""
    renamed = {new: arrays[old] for old, new in _RENAMED.items()}
    for part, (columns, names) in _TRAITS.items():
        for new, table in (("items", arrays["traits"]), ("new_item", arrays["new_item_traits"])):
            own = np.atleast_2d(table)[:, columns].copy()
            renamed[f"{part}.{new}"] = unstructured_to_structured(own, names=names)
    parts = {
        part: {"format": 1, **{name: values[name] for name in names}}
        for part, names in _VALUES.items()
    }
    return parts, renamed
