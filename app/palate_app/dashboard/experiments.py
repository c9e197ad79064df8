"""Which of two ways is better?"""

from typing import Any

from palate.contract.measuring import NewExperiment
from palate.errors import checked
from palate.registry import SERVED_MODELS
from palate.store import experiments, names
from palate_app.api.service import Service
from palate_app.dashboard.forms import Form
from palate_app.serving import options


def read(service: Service, _address: Form) -> dict[str, Any]:
    found = experiments.list_experiments(service.db).experiments
    return {"experiments": found, "names": names.get_names(service.db), "models": SERVED_MODELS}


def start_experiment(service: Service, form: Form) -> str:
    arms = [
        {
            "name": form[f"{arm}name"],
            "options": form.list_options(arm),
            "model": form[f"{arm}model"] or None,
        }
        for arm in ("a.", "b.")
    ]
    given = {"name": form["name"], "goal": form.all("goal"), "scenario": form["scenario"] or None}
    started = options.start_experiment(service.db, checked(NewExperiment, given | {"arms": arms}))
    return f"The experiment {started.name} was started."


def stop_experiment(service: Service, form: Form) -> str:
    stopped = experiments.stop_experiment(service.db, form["name"], form["keep"] or None)
    service.live.refresh()
    return f"The experiment {stopped.name} was stopped."


ACTIONS = start_experiment, stop_experiment
