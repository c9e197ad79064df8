"""The words that options and answers choose from. Kernels import this, so it changes seldom."""

from typing import Literal

Basis = Literal["ratings", "events", "attributes", "popularity"]
RankBy = Literal["relevance", "rating", "trending", "newest", "informative"]
Likeness = Literal["alike", "together"]
Seen = Literal["auto", "exclude", "include", "only"]
Kind = Literal["ratings", "events", "users", "items"]
DateOrder = Literal["day-first", "month-first", "year-first", "day-numbers"]
