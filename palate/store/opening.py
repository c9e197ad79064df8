"""Find the store that the settings name, and create one only if asked to."""

from pathlib import Path

from sqlalchemy import URL

from palate.errors import InvalidInput, NotFound
from palate.settings import Settings
from palate.store.database import Database
from palate.store.engines import parse_url
from palate.store.migrate import migrate, stored_revision
from palate.store.state import keep_one_state


class NoStore(NotFound):
    def __init__(self, settings: Settings) -> None:
        super().__init__(
            f"There is no Palate store at {store_address(settings)}. Run this in the folder where "
            "it is, or set PALATE_HOME or PALATE_DATABASE_URL. `palate import`, `palate restore` "
            "and `palate serve` create one."
        )


def open_database(settings: Settings, create: bool = False) -> Database:
    """Connect, and apply any migrations that are due."""
    url = _store_url(settings)
    if create and settings.database_url is None:
        settings.make_home()
    if not create and url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists():
        raise NoStore(settings)
    db = Database(url, settings.lease_seconds)
    try:
        if not create and stored_revision(db) is None:
            raise NoStore(settings)
        migrate(db)
        keep_one_state(db)
    except BaseException:
        db.close()
        raise
    return db


def store_address(settings: Settings) -> str:
    """Where the store is, without any password."""
    url = _store_url(settings)
    if url.get_backend_name() == "sqlite":
        return str(Path(str(url.database)).resolve())
    schema = {name: value for name, value in url.query.items() if name == "schema"}
    return str(URL.create("postgresql", None, None, url.host, url.port, url.database, schema))


def _store_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home.resolve() / "palate.db"))
    url = parse_url(settings.database_url.get_secret_value())
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    if url.get_backend_name() != "postgresql":
        raise InvalidInput("PALATE_DATABASE_URL must name a Postgres database or an SQLite file.")
    if settings.database_password_file:
        url = url.set(password=settings.database_password_file.read_text().strip())
    return url
