"""The trials that recipe.py runs."""

from dataclasses import dataclass, field


@dataclass
class Trial:
    name: str
    data: str
    settings: dict = field(default_factory=dict)
    preset: str = "fast"
    seed: int = 0
    steps: int | None = None  # the budget, or else the last of `minutes`
    minutes: tuple = ()  # of one core, after each of which it is scored


def curriculum(name, **changes):
    usual = {} if name == "none" else {"start_size": 8}
    return {f"curriculum.{key}": value for key, value in ({"name": name} | usual | changes).items()}


# The paper's recipe, with the widths, size and batch of `fast`.
PAPER = {
    "batch_size": 8,
    "generator.size": 64,
    "generator.width": 16,
    "generator.multipliers": (8, 8, 4, 2, 1),
    "generator.embedding_width": 64,
    "generator.mask_width": 16,
    "generator.mask_blocks": 2,
    "generator.adaption_width": 16,
    "generator.adaption_side": 32,
    "generator.background": "object",
    "discriminator.width": 16,
    "objective.bfloat16": "never",
}
SMALL_PAPER = PAPER | {"generator.size": 32, "generator.multipliers": (8, 4, 2, 1), "discriminator.width": 8}
SEEDS = 0, 1, 2
TIMES = 0.25, 0.5, 1, 2, 4, 10, 20, 40
SEARCHED = {
    "share 0.1": {"share": 0.1},
    "share 0.4": {"share": 0.4},
    "share 0.95": {"share": 0.95},
    "share 0.4, start 32": {"share": 0.4, "start_size": 32},
    "share 0.4, exponential": {"share": 0.4, "schedule": "exponential"},
    "share 0.4, objects only": {"share": 0.4, "p_objects": 1},
    "share 0.4, background only": {"share": 0.4, "p_objects": 0},
}
STUDIES = {
    "time": [
        Trial("paper", "coco-8k", PAPER, "lama", minutes=TIMES[2:]),
        Trial("paper", "bccd", PAPER, "lama", minutes=TIMES[2:]),
        Trial("fast", "coco-8k", minutes=TIMES),
        Trial("fast", "bccd", minutes=TIMES[:5]),
    ],
    "objblur-search": [
        Trial(name, "bccd", curriculum("objblur", **changes), steps=400) for name, changes in SEARCHED.items()
    ],
    "curricula": [
        Trial(f"{recipe} {name}", "bccd", settings | curriculum(name, **best), preset, seed, steps)
        for recipe, settings, preset, steps in [
            ("fast", {}, "fast", 400),
            ("paper", SMALL_PAPER, "lama", 800),
        ]
        for name, best in [("none", {}), ("blur", {"share": 0.95}), ("objblur", {"share": 0.95})]
        for seed in SEEDS
    ],
}
