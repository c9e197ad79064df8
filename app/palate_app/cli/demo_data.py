"""A small generated catalogue, so that the demo works offline."""

import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from palate.contract.admin import Kind

_USERS = 600
_TITLE_WORDS = {
    "Animation": ("Little Bouncing Tiny Singing Paper Curious", "Penguin Dragon Robot Otter Kite"),
    "Comedy": (
        "Accidental Awkward Worst Surprise Borrowed Lazy",
        "Wedding Holiday Boss Roommate Picnic",
    ),
    "Crime": ("Crooked Silent Last Cold Double Stolen", "Alibi Witness Heist Verdict Ledger"),
    "Horror": ("Hollow Whispering Buried Pale Hungry Cursed", "Cellar Doll Woods Manor Well"),
    "Romance": (
        "Summer Tender Second Secret Midnight Endless",
        "Letters Waltz Promise Garden Kiss",
    ),
    "Sci-Fi": (
        "Distant Quantum Orbital Frozen Synthetic Outer",
        "Signal Colony Horizon Engine Moon",
    ),
    "War": ("Broken Northern Iron Final Burning Forgotten", "Bridge Convoy Front Regiment Shore"),
    "Western": ("Dusty Lonesome Red Wild Outlaw Golden", "Canyon Rider Trail Saloon Mesa"),
}
_AGES = [18, 25, 35, 45, 56]
_STUDIOS = ["Alder", "Birch", "Cedar", "Maple", "Rowan", "Willow"]
_DAY = 86_400
_RELEASES = 8


def write_catalogue(home: Path) -> list[tuple[Kind, str]]:
    """Write a file of each kind. In the last week, people watch the new releases most."""
    now = int(time.time())
    rng = np.random.default_rng(0)
    films = [
        (f"The {adjective} {noun} ({rng.integers(1970, 2025)})", index, genre)
        for index, (genre, (adjectives, nouns)) in enumerate(_TITLE_WORDS.items())
        for adjective, noun in product(adjectives.split(), nouns.split())
    ]
    genre_of = np.array([index for _, index, _ in films])
    quality = rng.normal(0, 0.4, len(films))
    popularity = rng.normal(0, 0.7, len(films)) + quality
    ages = rng.integers(len(_AGES), size=_USERS)
    tastes = rng.normal(0, 0.4, (len(_AGES), len(_TITLE_WORDS)))[ages]
    tastes += rng.normal(0, 0.7, tastes.shape)

    is_release = rng.permutation(len(films)) < _RELEASES
    tables: dict[Kind, list[dict[str, Any]]] = {
        "items": [],
        "users": [],
        "ratings": [],
        "events": [],
    }
    for film, (title, _, genre) in enumerate(films):
        days_old = rng.uniform(7, 10) if is_release[film] else rng.uniform(400, 2000)
        tables["items"].append(
            {
                "item": film + 1,
                "title": title,
                "genres": [genre],
                "added_at": now - int(days_old * _DAY),
            }
            | {"studio": _STUDIOS[rng.integers(len(_STUDIOS))], "minutes": int(rng.normal(105, 18))}
            | {"streaming": bool(rng.random() < 0.8)}
        )
    for user, (age, taste) in enumerate(zip(ages, tastes, strict=True), 1):
        tables["users"].append({"user": user, "age": _AGES[age]})
        appeal = popularity + 1.5 * taste[genre_of] + rng.gumbel(size=len(films))
        seen = np.argsort(9 * is_release - appeal)[: 8 + int(rng.exponential(20))]
        stars = 3 + quality[seen] + taste[genre_of[seen]] + rng.normal(0, 0.55, len(seen))
        for film, rating in zip(seen.tolist(), np.clip(np.rint(stars), 1, 5).tolist(), strict=True):
            at = now - int(rng.uniform(7, 400) * _DAY)
            tables["ratings"].append(
                {"user": user, "item": film + 1, "rating": rating, "timestamp": at}
            )
        appeal = 1.5 * taste[genre_of] + rng.gumbel(size=len(films)) + 3 * is_release
        start = now - int(rng.uniform(0.1, 7) * _DAY)
        for step, film in enumerate(np.argsort(-appeal)[:4].tolist()):
            kind = "watch" if step == 3 else "view"
            tables["events"].append(
                {"user": user, "item": film + 1, "type": kind, "timestamp": start + 60 * step}
            )
    for name, rows in tables.items():
        (home / f"{name}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
    return [(name, str(home / f"{name}.jsonl")) for name in tables]
