"""A list's id says when and how it was made, under a signature. So nothing is stored for a list."""

import hashlib
import hmac
import itertools
import secrets
import zlib
from typing import NamedTuple

CREDITED_DAYS = 30
_SIGNATURE_BYTES = 8


class Origin(NamedTuple):
    day: int
    scenario_mark: int
    version: int


def day_of(seconds: float) -> int:
    return int(seconds // 86_400)


def mark_of(scenario: str) -> int:
    return zlib.crc32(scenario.encode())


class ListIds:
    def __init__(self, secret: str) -> None:
        self._keyed = hashlib.blake2s(key=secret.encode(), digest_size=_SIGNATURE_BYTES)
        self._serials = itertools.count(secrets.randbits(48))

    def issue(self, day: int, scenario: str, version: int) -> str:
        body = f"{day:x}-{mark_of(scenario):x}-{version:x}-{next(self._serials):x}"
        return f"{body}-{self._signature(body)}"

    def read(self, list_id: str, today: int) -> Origin | None:
        """None if it is forged or stale."""
        body, _, signature = list_id.rpartition("-")
        if not (list_id.isascii() and hmac.compare_digest(signature, self._signature(body))):
            return None
        origin = Origin(*(int(part, 16) for part in body.split("-")[:3]))
        return origin if today - origin.day <= CREDITED_DAYS else None

    def _signature(self, body: str) -> str:
        (signer := self._keyed.copy()).update(body.encode())
        return signer.hexdigest()
