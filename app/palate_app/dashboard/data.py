"""Imports, exports and the settings that give the data its meaning."""

from typing import Any

from palate.contract.admin import SettingsChange
from palate.errors import InvalidInput, checked
from palate.store import names, stats
from palate.store.imports import log
from palate.store.imports.undoing import undo_import
from palate.store.state import get_state
from palate_app.api.service import Service
from palate_app.dashboard.forms import Form


def read(service: Service, _address: Form) -> dict[str, Any]:
    return {
        "imports": log.list_imports(service.db).imports,
        "kept_days": log.KEPT_DAYS,
        "settings": stats.store_settings(get_state(service.db)),
        "names": names.get_names(service.db),
    }


def undo(service: Service, form: Form) -> str:
    done = undo_import(service.db, form.number("import"))
    kept = f" {done.kept:,} rows had been written since, and were left alone." * bool(done.kept)
    return " ".join(
        [f"Import {done.id} was undone: {done.restored:,} rows restored.{kept}", *done.notes]
    )


def keep_partial(service: Service, _form: Form) -> str:
    log.accept_partial_imports(service.db)
    return "What was stored is kept, and training can go on."


def set_scale(service: Service, form: Form) -> str:
    """A threshold that was left as it stood follows the new scale."""
    try:
        scale = {"min": float(form["min"]), "max": float(form["max"])}
        liked = float(form["liked_above"]) if form["liked_above"] else None
    except ValueError:
        raise InvalidInput("Give the lowest and highest rating as numbers.") from None
    liked = None if liked == get_state(service.db).scale.threshold else liked
    now = stats.change_settings(
        service.db, checked(SettingsChange, {"scale": scale, "liked_above": liked})
    )
    return f"The scale was set to {now.scale.min:g} to {now.scale.max:g}."


def set_goal(service: Service, form: Form) -> str:
    stats.change_settings(service.db, checked(SettingsChange, {"goal": form.all("goal")}))
    return "The goal was saved. It counts from the next training."


ACTIONS = undo, keep_partial, set_scale, set_goal
