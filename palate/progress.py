"""How long work reports its progress, and how it is told to stop."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """Call with the share done. The listener may raise to cancel the work."""

    listener: Callable[[float, str], None] = lambda _share, _stage: None
    stage: str = ""
    start: float = 0.0
    end: float = 1.0

    def __call__(self, share: float) -> None:
        self.listener(self._overall(share), self.stage)

    def part(self, start: float, end: float, stage: str | None = None) -> "Progress":
        """The progress of a step that takes up `start` to `end` of this work."""
        step = Progress(self.listener, stage or self.stage, *map(self._overall, (start, end)))
        step(0)
        return step

    def _overall(self, share: float) -> float:
        return self.start + share * (self.end - self.start)


SILENT = Progress()
