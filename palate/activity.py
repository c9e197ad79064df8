"""Ratings and events as the store, the trainer and the signals all count them."""

RATING, DISMISS = 0, 1
"""Kinds of activity. Every other number is the key of a type of event."""
UNDATED = -1e18
VISIT_SECONDS = 30 * 60
"""A visit ends after this long without activity."""
LATEST_EVENTS = 1_000
"""So many of a user's events are read. Their ratings and dismissals are read apart from these."""
FULL_HISTORY = 5
"""No site asks for more items than this before it trusts a user."""

ARRIVAL = [("time", "<f8"), ("item", "<i4"), ("rating", "<f4"), ("history", "u1")]
"""A user's first contact with an item. `rating` is NaN for an event, and `history` counts their
items with this one, up to FULL_HISTORY. It does not say who they are."""
