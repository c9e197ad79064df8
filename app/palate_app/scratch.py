"""A server's own temporary folder, which a cleaner may empty or remove at any time."""

import os
from pathlib import Path


def scratch_folder(scratch: Path, name: str) -> Path:
    """Made again if it is gone. By then its name is known, so it must still prove to be ours."""
    scratch.mkdir(mode=0o700, exist_ok=True)
    if hasattr(os, "geteuid") and scratch.lstat().st_uid != os.geteuid():
        raise PermissionError(f"{scratch} belongs to another user")
    (scratch / name).mkdir(exist_ok=True)
    return scratch / name
