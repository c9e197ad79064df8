"""A small generated catalogue, so that the demo works offline."""

from itertools import product
from pathlib import Path

import numpy as np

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


def write_catalogue(home: Path) -> str:
    """Write a folder in the MovieLens layout, and return its path."""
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

    users, ratings = [], []
    for user, (age, taste) in enumerate(zip(ages, tastes, strict=True), 1):
        users.append(f"{user}::{rng.choice(['F', 'M'])}::{_AGES[age]}::{rng.integers(6)}::")
        appeal = popularity + 1.5 * taste[genre_of] + rng.gumbel(size=len(films))
        seen = np.argsort(-appeal)[: 8 + int(rng.exponential(25))]
        stars = 3 + quality[seen] + taste[genre_of[seen]] + rng.normal(0, 0.55, len(seen))
        times = rng.integers(1_600_000_000, 1_700_000_000, len(seen))
        for film, rating, at in zip(seen, np.clip(np.rint(stars), 1, 5), times, strict=True):
            ratings.append(f"{user}::{film + 1}::{rating:.0f}::{at}")
    movies = [f"{key}::{title}::{genre}" for key, (title, _, genre) in enumerate(films, 1)]

    folder = home / "generated"
    folder.mkdir()
    for name, lines in {"movies": movies, "users": users, "ratings": ratings}.items():
        (folder / f"{name}.dat").write_text("\n".join(lines))
    return str(folder)
