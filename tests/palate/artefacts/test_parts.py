from dataclasses import dataclass

import pytest

from palate.artefacts.model import Model
from palate.artefacts.part import Part
from palate.errors import Conflict
from tests.palate.scorers import scorer_for


def test_a_part_of_an_older_format_takes_each_upgrade_since():
    @dataclass(frozen=True)
    class Third(Part):
        UPGRADES = (lambda old: old | {"added": 1}, lambda old: old | {"size": 10 * old["size"]})

        size: int
        added: int

    assert Third.load({"format": 1, "size": 2, "dropped": 0}) == Third(20, 1)
    assert Third.load({"format": 2, "size": 2, "added": 5}) == Third(20, 5)
    assert Third.load(Third(2, 5).stored()) == Third(2, 5)


@pytest.mark.parametrize("part", ["picks", "not yet invented"])
def test_a_newer_part_is_refused(part):
    artefact = scorer_for("bayes").model.to_artefact({})
    artefact.manifest["parts"].setdefault(part, {})["format"] = 99
    with pytest.raises(Conflict, match="newer Palate"):
        Model.from_artefact(artefact)
