"""Rate, train and list through the client. Run with PALATE_ADMIN_KEY set."""

import sys

from palate import Client

FILMS = {"Space": ["Orbit", "Nebula", "Comet"], "Romance": ["Letters", "Waltz", "Promise"]}

with Client(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000") as palate:
    for genre, titles in FILMS.items():
        for title in titles:
            palate.put_item(title.lower(), title=title, genres=[genre])
        palate.rate_many(
            {"user": f"{genre}-fan-{n}", "item": title.lower(), "rating": 4 + n % 2}
            for n in range(10)
            for title in titles
        )
    palate.wait(palate.train())

    palate.rate("newcomer", "orbit", 5)
    for entry in palate.top("newcomer", n=2, explain=True).items:
        print(entry.title, "because of", [reason.title for reason in entry.because or []])
