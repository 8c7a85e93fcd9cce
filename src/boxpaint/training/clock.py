"""The one clock of a run. Data order, curriculum, learning rate and randomness all read it."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Clock:
    step: int = 0  # steps finished
    seconds: float = 0.0  # spent training, over every sitting
    progress: float = 0.0  # the share of the budget spent, from 0 to 1
    earlier_progress: float = 0.0  # the most that was spent of an earlier, smaller budget

    @property
    def furthest(self) -> float:
        """Progress that never falls back when a run is made longer. The curriculum reads this."""
        return max(self.progress, self.earlier_progress)

    def tick(self, seconds: float, steps: int | None, minutes: float | None) -> "Clock":
        """The clock one step later, against a budget of `steps` or else of `minutes`."""
        return replace(self, step=self.step + 1, seconds=seconds).against(steps, minutes)

    def against(self, steps: int | None, minutes: float | None) -> "Clock":
        """The same moment, against a budget that may have grown."""
        progress = min(self.step / steps if steps else self.seconds / (60 * (minutes or 0)), 1.0)
        earlier = self.furthest if progress < self.progress else self.earlier_progress
        return replace(self, progress=progress, earlier_progress=earlier)
