"""What the environment configures. The rating scale lives with the data instead."""

import os
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from palate.errors import InvalidInput, NotFound, invalid_fields


def _available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PALATE_", env_ignore_empty=True)

    home: Path = Path("palate-data")
    database_url: SecretStr | None = None
    database_password_file: Path | None = None
    artefacts: str | None = None
    admin_key: SecretStr | None = None
    api_key: SecretStr | None = None
    threads: int = Field(default_factory=_available_cores, ge=1, le=1024)
    retrain_minutes: float = Field(60, ge=0, allow_inf_nan=False)
    keep_versions: int = Field(10, ge=1)
    cache_megabytes: int = Field(128, ge=0)
    training_megabytes: int | None = Field(None, ge=1)
    lease_seconds: float = Field(15, ge=1, le=3600)
    ray_address: str | None = None

    @property
    def uses_sqlite(self) -> bool:
        return not self.database_url or self.database_url.get_secret_value().startswith("sqlite")

    def make_home(self) -> None:
        # Owner only: the home holds keys and people's ratings.
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    def existing_home(self) -> Path:
        if not self.home.is_dir():
            raise NotFound(
                f"There is no Palate home at {self.home.resolve()}. Run this in the folder where "
                "it is, or set PALATE_HOME. `palate serve` creates one."
            )
        return self.home.resolve()


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        named = ({**e, "loc": [f"PALATE_{e['loc'][0]}".upper()]} for e in error.errors())
        raise InvalidInput(str(invalid_fields(named))) from None
