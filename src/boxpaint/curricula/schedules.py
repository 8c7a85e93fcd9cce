"""How a curriculum's strength falls from 1 to 0 as its time goes from 0 to 1."""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, PlainSerializer

from boxpaint.errors import unknown_name

SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda time: 1 - time,
    "power": lambda time: (1 - time) ** 2,
    "sine": lambda time: math.sin(math.pi / 2 * (1 - time)),
    "exponential": lambda time: math.expm1(5 * (1 - time)) / math.expm1(5),
    "step": lambda time: math.ceil(4 * (1 - time)) / 4,
}

# A name, strengths at evenly spaced times, or a function of time.
Schedule = str | tuple[float, ...] | Callable[[float], float]


def strength_at(schedule: Schedule, time: float) -> float:
    if isinstance(schedule, tuple):
        strength = float(np.interp(time, np.linspace(0, 1, len(schedule)), schedule))
    else:
        strength = (SCHEDULES[schedule] if isinstance(schedule, str) else schedule)(time)
    return min(max(float(strength), 0.0), 1.0)


def _checked(schedule: Schedule) -> Schedule:
    if isinstance(schedule, str) and schedule not in SCHEDULES:
        raise ValueError(unknown_name("schedule", schedule, SCHEDULES))
    if schedule == ():
        raise ValueError("a list of strengths cannot be empty")
    return schedule


def _storable(schedule: Schedule) -> str | tuple[float, ...]:
    """A run keeps a function as its values, since loading a run never runs code."""
    return (
        tuple(strength_at(schedule, index / 200) for index in range(201)) if callable(schedule) else schedule
    )


ScheduleLike = Annotated[Schedule, AfterValidator(_checked), PlainSerializer(_storable, when_used="json")]
