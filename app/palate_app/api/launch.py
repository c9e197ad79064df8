"""What `palate serve` tells its workers. They are separate processes, so it goes by environment."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

_VARIABLE = "_PALATE_LAUNCH"

AccessMode = Literal["keys", "open", "demo"]
"""`open` and `demo` need no key on the data routes. `demo` also needs a loopback Host."""


class Launch(BaseModel):
    access: AccessMode
    scratch: Path

    def to_environment(self) -> None:
        os.environ[_VARIABLE] = self.model_dump_json()

    @classmethod
    def from_environment(cls) -> "Launch":
        return cls.model_validate_json(os.environ[_VARIABLE])
