"""What a piece of work is given to run with."""

from dataclasses import dataclass, replace

from palate.progress import SILENT, Progress


@dataclass(frozen=True)
class Run:
    threads: int = 1
    progress: Progress = SILENT

    def part(self, start: float, end: float, stage: str | None = None) -> "Run":
        return replace(self, progress=self.progress.part(start, end, stage))

    def quiet(self, share: float) -> "Run":
        """For a step of unknown length: progress stands still, but the work can be cancelled."""
        return self.part(share, share)
