"""What a user is shown and why, and what is known of an item."""

from typing import Any

from anyio.from_thread import run

from palate.contract.schemas import ItemBody, SimilarOptions, Visitor
from palate.errors import InvalidInput, checked
from palate.store import events, items, names, ratings, users
from palate.store.state import get_state
from palate_app.api.service import Service
from palate_app.dashboard.drawing import attempt
from palate_app.dashboard.forms import Form

PAGE = 12


def read(service: Service, address: Form) -> dict[str, Any]:
    """Each part fails alone, so that a wrong filter leaves the user's ratings in view."""
    db, user, item = service.db, address["user"], address["item"]
    if any(not value.isprintable() for _, value in address.pairs):
        raise InvalidInput("The address holds characters that no id can have.")
    scale, known = get_state(db).scale, names.get_names(db)
    rated = dict(each.rpartition(":")[::2] for each in address.all("rated"))
    found: dict[str, Any] = {
        "page": PAGE,
        "scale": scale,
        "names": known,
        "rated": rated,
        "history": attempt(_history, service, address) if user else None,
        "list": attempt(_list, service, address, rated),
        "search": attempt(_search, service, address) if address["q"] else None,
        "similar": {
            kind: attempt(_similar, service, item, kind) for kind in ("alike", "together") if item
        },
    }
    lists = [found["list"], *found["similar"].values()]
    named = {item, *rated, *(entry["item"] for each in lists for entry in each.get("items", ()))}
    return found | {"items": items.get_items(db, named)}


def _history(service: Service, address: Form) -> dict[str, Any]:
    db, user = service.db, address["user"]
    rows, total = ratings.ratings_best_first(db, user, address.number("skip"), PAGE)
    cursor = address["before"] if events.CURSOR.fullmatch(address["before"]) else None
    done = events.list_events(db, user, None, None, cursor, PAGE)
    return {"user": users.get_user(db, user), "ratings": rows, "total": total, "events": done}


def _list(service: Service, address: Form, rated: dict[str, str]) -> Any:
    given = address.list_options() | {"explain": True, "scenario": address["scenario"] or None}
    user = address["user"] or None
    try:
        given["ratings"] = [{"item": item, "rating": float(stars)} for item, stars in rated.items()]
    except ValueError:
        raise InvalidInput("A rating in the address is not a number.") from None
    return run(service.top, user, checked(Visitor, given | {"user": user}), False)


def _similar(service: Service, item: str, kind: str) -> Any:
    return run(service.similar, item, checked(SimilarOptions, {"kind": kind}), False)


def _search(service: Service, address: Form) -> dict[str, Any]:
    """The item with that very id comes first."""
    text, after = address["q"], address.number("after")
    exact = items.get_items(service.db, {text, text.strip()})
    page = items.list_items(service.db, text, after, PAGE, by_words=True)
    others = [each for each in page.items if each.id not in exact]
    return {"found": [*([] if after else exact.values()), *others], "after": page.next_cursor}


def set_hidden(service: Service, form: Form) -> str:
    item = items.get_item(service.db, form["item"])
    items.put_item(service.db, item.id, ItemBody(hidden=bool(form["hidden"])))
    outcome = "was hidden from every list" if form["hidden"] else "may be listed again"
    return f"{item.title or item.id} {outcome}."


ACTIONS = (set_hidden,)
