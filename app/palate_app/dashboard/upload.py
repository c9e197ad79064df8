"""A file is first only read, so that its columns can be corrected, and then imported."""

from pathlib import Path
from typing import Any

from palate.contract.admin import ImportOptions
from palate.errors import PalateError, checked
from palate_app.api.service import Service
from palate_app.dashboard.drawing import plain
from palate_app.dashboard.forms import Form
from palate_app.importing.columns import FIELDS
from palate_app.importing.importing import Interrupted, Refused, import_source
from palate_app.importing.sources import open_path

_NO_COLUMN = "none"


def take(service: Service, path: Path, name: str, form: Form) -> dict[str, Any]:
    chosen = form.under("column.").items()
    given: dict[str, Any] = {n: v for n, v in form.pairs if n in ImportOptions.model_fields}
    given["columns"] = (
        ",".join(f"{field}={at.replace(_NO_COLUMN, '')}" for field, at in chosen) or None
    )
    if is_trial := bool(form["dry_run"]):
        given["skip_bad"] = True  # So that the reading is shown beside the bad lines.
    found: dict[str, Any] = {
        "name": name,
        "is_trial": is_trial,
        "fields": FIELDS.get(given.get("kind", ""), ()),
    }
    try:
        options = checked(ImportOptions, given)
        report = import_source(service.db, open_path(path, name, options), options)
    except PalateError as error:
        lines = [each for each in error.details if "line" in each]
        problem = str(error).partition(". ")[0] + ". Correct the file, or tick “Skip bad lines”."
        return found | {
            "heading": "Partly imported" if isinstance(error, Interrupted) else "Not imported",
            "problem": problem if lines else plain(error),
            "columns": error.columns if isinstance(error, Refused) else [],
            "bad_lines": lines,
        }
    own = next((each for each in report.files if each.kind == options.kind), report.files[-1])
    return found | {
        "heading": "How it will be read" if is_trial else "Imported",
        "report": report,
        "columns": own.available,
        "read_as": own.columns,
        "bad_lines": report.bad_lines,
    }
