"""How much of a log a training can hold without being killed."""

import os
from contextlib import suppress
from pathlib import Path

_FIXED, _PER_ITEM, _PER_USER = 500 * 2**20, 3_000, 1_000
_PER_STUDIED_ROW, _PER_ROW = 250, 115
_ROOM_FOR_STUDY = 6 * 2**30
_FEWEST_ROWS = 100_000
_SPARE = 0.85


def usable_bytes() -> float:
    """The least of the machine's free memory and the limits of this process's control groups."""
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, IndexError):
        free = Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]
        limits.append(int(free) * 1024 + _FIXED)  # We hold that much already.
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            for group in (own := Path(line.split(":", 2)[2]), *own.parents):
                for name in (f"{group}/memory.max", f"/memory{group}/memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limits.append(int(Path(f"/sys/fs/cgroup{name}").read_text()))
    return _SPARE * min(limits)


def rows_that_fit(memory: float, users: int, items: int) -> float:
    room = memory - _FIXED - _PER_ITEM * items - _PER_USER * users
    return max(room / (_PER_STUDIED_ROW if room < _ROOM_FOR_STUDY else _PER_ROW), _FEWEST_ROWS)
