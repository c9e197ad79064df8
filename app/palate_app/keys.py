"""The two access keys: set in the environment, or generated once into the home."""

import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import SecretStr

from palate.errors import InvalidInput
from palate.settings import Settings


@dataclass(frozen=True)
class Keys:
    admin: str = field(repr=False)
    api: str = field(repr=False)


def load_keys(settings: Settings) -> Keys:
    def resolve(configured: SecretStr | None, name: str) -> str:
        if configured is None:
            return generated_secret(settings.ensure_home() / f"{name}.key")
        if key := configured.get_secret_value().strip():
            return key
        raise InvalidInput(f"PALATE_{name.upper()}_KEY is blank. Set a key, or unset it.")

    return Keys(admin=resolve(settings.admin_key, "admin"), api=resolve(settings.api_key, "api"))


def generated_secret(path: Path) -> str:
    """Read the secret at `path`, first creating it with mode 0600 if it is missing."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_hex(24) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            # A link appears whole or not at all, so processes that race agree on one secret.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    if secret := path.read_text().strip():
        return secret
    raise InvalidInput(f"{path} is empty. Delete it to have a new secret generated.")
