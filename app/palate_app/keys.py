"""The two access keys: set in the environment, or generated once into the home."""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import SecretStr

from palate.errors import InvalidInput
from palate.settings import Settings
from palate_app.scratch import first_to_write


@dataclass(frozen=True)
class Keys:
    admin: str = field(repr=False)
    api: str = field(repr=False)


def load_keys(settings: Settings) -> Keys:
    def resolve(configured: SecretStr | None, name: str) -> str:
        if configured is None:
            return generated_secret(settings.existing_home() / f"{name}.key")
        if key := configured.get_secret_value().strip():
            return key
        raise InvalidInput(f"PALATE_{name.upper()}_KEY is blank. Set a key, or unset it.")

    return Keys(admin=resolve(settings.admin_key, "admin"), api=resolve(settings.api_key, "api"))


def generated_secret(path: Path) -> str:
    """Read the secret at `path`, first creating it with mode 0600 if it is missing."""
    if not path.exists():
        with first_to_write(path) as draft:
            draft.write(f"{secrets.token_hex(24)}\n".encode())
            draft.flush()
            os.fsync(draft.fileno())
    if secret := path.read_text().strip():
        return secret
    raise InvalidInput(f"{path} is empty. Delete it to have a new secret generated.")
