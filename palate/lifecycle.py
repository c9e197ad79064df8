"""Changes to versions that touch both the database and the artefact store."""

from palate.artefacts.store import ArtefactStore
from palate.contract.admin import Version
from palate.store import Database, versions
from palate.store.state import get_state


def activate(db: Database, artefacts: ArtefactStore, number: int) -> Version:
    """Make a version live, once its files have proved whole."""
    version = versions.get_version(db, number)
    artefacts.read(version.folder, version.checksum)
    return versions.activate(db, number)


def delete(db: Database, artefacts: ArtefactStore, number: int) -> None:
    artefacts.delete(versions.remove(db, number).folder)


def prune(db: Database, artefacts: ArtefactStore, keep: int) -> None:
    """Drop old versions, and folders that a dead trainer left behind."""
    instance = get_state(db).instance
    artefacts.prune(instance, *versions.prune(db, keep))
