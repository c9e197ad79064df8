"""Experiments: started, read and stopped."""

import secrets
import time
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from palate.contract.limits import EXPERIMENTS
from palate.contract.measuring import ArmResult, Experiment, Experiments, NewExperiment
from palate.contract.schemas import combined
from palate.errors import Conflict, InvalidInput, NotFound, checked
from palate.evidence import Finding, is_unbalanced, weigh
from palate.job_requests import TrainRequest
from palate.store import versions
from palate.store.database import Database
from palate.store.members import tally
from palate.store.names import EVERY_LIST, no_such_scenario, read_names, save_scenario
from palate.store.state import mark_names_changed
from palate.store.tables import IS_RUNNING, experiments, members


def start_experiment(db: Database, new: NewExperiment) -> Experiment:
    """The caller has checked the arms' options."""
    if len({arm.name for arm in new.arms}) < len(new.arms):
        raise InvalidInput("arms: each needs a name of its own.")
    total = sum(arm.share for arm in new.arms)
    arms = [
        {
            "name": arm.name,
            "share": arm.share / total,
            "options": arm.options.model_dump(exclude_unset=True),
            "training": _training(arm.model, arm.params),
        }
        for arm in new.arms
    ]
    with db.write() as write:
        stored = write.connection.execute(select(experiments)).all()
        if new.scenario and new.scenario not in read_names(write.connection).scenarios:
            raise InvalidInput(f"scenario: {no_such_scenario(new.scenario)}")
        if any(other.name == new.name for other in stored):
            raise Conflict(f"There is an experiment {new.name!r} already. Choose another name.")
        if len(stored) >= EXPERIMENTS:
            raise Conflict(f"There are {EXPERIMENTS} experiments already. Delete an old one.")
        for other in stored:
            scenarios = {other.design["scenario"], new.scenario}
            if other.stopped_at is None and (None in scenarios or len(scenarios) == 1):
                raise Conflict(f"{other.name!r} is running on some of these lists. Stop it first.")
        design = new.model_dump(exclude={"name"}) | {"arms": arms}
        fields = {
            "design": design,
            "versions": {},
            "salt": secrets.randbits(62),
            "started_at": db.now,
        }
        write.connection.execute(insert(experiments).values(name=new.name, **fields))
        mark_names_changed(write)
    return get_experiment(db, new.name)


def _training(model: str | None, params: dict[str, Any]) -> dict[str, Any] | None:
    if not (model or params):
        return None
    given = {"params": params, "evaluate": False, "activate": False} | (
        {"model": model} if model else {}
    )
    return checked(TrainRequest, given).model_dump(mode="json")


def stop_experiment(db: Database, name: str, keep: str | None) -> Experiment:
    with db.write() as write:
        row = _find(write.connection, name)
        if row.stopped_at is not None:
            raise Conflict(f"The experiment {name!r} has been stopped already.")
        if keep is not None:
            arm = next((each for each in row.design["arms"] if each["name"] == keep), None)
            if arm is None:
                raise InvalidInput(f"keep: the experiment has no arm {keep!r}.")
            if arm["training"] and keep not in row.versions:
                raise Conflict(f"The model of {keep!r} has not been trained yet.")
            if arm["training"]:
                versions.adopt(write.connection, row.versions[keep])
            if arm["options"]:
                scenario = row.design["scenario"] or EVERY_LIST
                saved = read_names(write.connection).scenarios.get(scenario, {})
                save_scenario(write, scenario, combined(saved, arm["options"]))
        ended = update(experiments).values(stopped_at=time.time(), kept=keep)
        write.connection.execute(ended.where(experiments.c.name == name))
        mark_names_changed(write)
    return get_experiment(db, name)


def delete_experiment(db: Database, name: str) -> None:
    with db.write() as write:
        salt = _find(write.connection, name).salt
        for table in (members, experiments):
            write.connection.execute(delete(table).where(table.c.salt == salt))
        mark_names_changed(write)


def get_experiment(db: Database, name: str) -> Experiment:
    with db.snapshot() as connection:
        return _result(db, connection, _find(connection, name))


def list_experiments(db: Database) -> Experiments:
    with db.snapshot() as connection:
        rows = connection.execute(select(experiments).order_by(-experiments.c.started_at)).all()
        return Experiments(experiments=[_result(db, connection, row) for row in rows])


def running_experiments(db: Database) -> list[Any]:
    with db.read() as connection:
        return list(connection.execute(select(experiments).where(IS_RUNNING)))


def set_arm_version(connection: Connection, salt: int, arm: str, version: int) -> None:
    own = experiments.c.salt == salt, IS_RUNNING
    if (before := connection.scalar(select(experiments.c.versions).where(*own))) is not None:
        connection.execute(update(experiments).where(*own).values(versions=before | {arm: version}))


def _find(connection: Connection, name: str) -> Any:
    row = connection.execute(select(experiments).where(experiments.c.name == name)).first()
    if row is None:
        raise NotFound(f"There is no experiment {name!r}.")
    return row


def _result(db: Database, connection: Connection, row: Any) -> Experiment:
    design, tallies = row.design, tally(db, connection, row)
    finding, control = weigh(tallies, design["smallest_lift"]), tallies[0]
    arms = [
        ArmResult(
            **{name: arm[name] for name in ("name", "share", "options")},
            model=arm["training"] and arm["training"]["model"],
            model_version=row.versions.get(arm["name"]),
            **own._asdict(),
            rate=own.rate if own.users else None,
            lift=own.rate / control.rate - 1 if own.users and control.converted else None,
            interval=interval,
        )
        for arm, own, interval in zip(design["arms"], tallies, finding.intervals, strict=True)
    ]
    is_ready = all(arm.model_version or not arm.model for arm in arms)
    unbalanced = is_unbalanced([arm.users for arm in arms], [arm.share for arm in arms])
    verdict = _verdict(finding, arms, design["smallest_lift"])
    if not (is_ready or row.stopped_at):
        verdict = "It is too early: nobody takes part until every arm's model has been trained."
    if unbalanced:
        verdict += " The arms' sizes do not match their shares, so do not trust this."
    return Experiment(
        **{name: getattr(row, name) for name in ("name", "started_at", "stopped_at", "kept")},
        goal=design["goal"],
        scenario=design["scenario"],
        status="stopped" if row.stopped_at else "running" if is_ready else "preparing",
        conclusion=finding.conclusion,
        verdict=verdict,
        winner=None if finding.winner is None else arms[finding.winner].name,
        unbalanced=unbalanced,
        arms=arms,
    )


def _verdict(finding: Finding, arms: list[ArmResult], smallest_lift: float) -> str:
    if finding.winner is not None:
        rates = " and ".join(f"{a.rate:.1%}" for n, a in enumerate(arms) if n != finding.winner)
        best = arms[finding.winner]
        return f"{best.name} won: {best.rate:.1%} of its users reached the goal, against {rates}."
    if finding.conclusion == "no difference":
        than = f"{smallest_lift:.0%} better or worse than {arms[0].name}"
        return f"There is no difference this large: no arm is {than}."
    users = sum(arm.users for arm in arms)
    return f"It is too early to tell, after {users:,} user{'s' * (users != 1)}."
