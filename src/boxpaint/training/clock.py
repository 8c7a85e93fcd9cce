"""The one clock of a run. Data order, curriculum, learning rate and randomness all read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    step: int = 0  # steps finished
    seconds: float = 0.0  # spent training, over every sitting
    progress: float = 0.0  # the share of the budget spent, from 0 to 1

    def tick(self, seconds: float, steps: int | None, minutes: float | None) -> "Clock":
        """The clock one step later, against a budget of `steps` or else of `minutes`."""
        step = self.step + 1
        spent = step / steps if steps else seconds / (60 * (minutes or 0))
        return Clock(step, seconds, min(spent, 1.0))
