"""Everything that decides what a run learns."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    ValidationError,
    model_validator,
)

from boxpaint.curricula.base import Curriculum, NoCurriculum
from boxpaint.errors import BoxpaintError, explain, unknown_name
from boxpaint.evaluation.extractors import KINDS
from boxpaint.layout import Seed
from boxpaint.models.base import FamilySettings, Generator
from boxpaint.models.discriminators.base import DiscriminatorSettings
from boxpaint.registry import CURRICULA, DISCRIMINATORS, FAMILIES, OBJECTIVES
from boxpaint.settings import Settings
from boxpaint.training.objective import Objective, ObjectiveSettings

BUDGETS = {"steps", "minutes"}
_SECTIONS = {
    "generator": FAMILIES,
    "objective": OBJECTIVES,
    "discriminator": DISCRIMINATORS,
    "curriculum": CURRICULA,
}


class ValidationSettings(Settings):
    share: Annotated[float, Field(ge=0, le=0.5)] = 0.07  # of the run's time, at most; 0 turns validation off
    layouts: Annotated[int, Field(ge=2, le=10_000)] = 96
    network: Annotated[str, Field(min_length=1)] = KINDS["resnet18"].source  # never downloaded for this


class Config(Settings):
    seed: Seed = 0
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    batch_size: Annotated[int, Field(ge=1, le=4096)]
    mirror: bool = True
    colour_start: bool = False  # start a new generator at the data's mean colour and contrast
    generator: Annotated[SerializeAsAny[FamilySettings], BeforeValidator(FAMILIES.parse)]
    discriminator: Annotated[
        SerializeAsAny[DiscriminatorSettings] | None, BeforeValidator(DISCRIMINATORS.parse)
    ] = None
    objective: Annotated[SerializeAsAny[ObjectiveSettings], BeforeValidator(OBJECTIVES.parse)]
    curriculum: Annotated[SerializeAsAny[Curriculum], BeforeValidator(CURRICULA.parse)] = NoCurriculum()
    validation: ValidationSettings = ValidationSettings()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either minutes or steps, not both")
        if self.objective.uses_discriminator != (self.discriminator is not None):
            raise ValueError(
                f"objective {self.objective.name} takes {'no' if self.discriminator else 'a'} discriminator"
            )
        return self

    @property
    def budget(self) -> str:
        return f"{self.steps:,} steps" if self.steps else f"{self.minutes:g} minutes"

    def objective_for(self, generator: Generator) -> Objective:
        return self.objective.build(generator, *filter(None, [self.discriminator]))

    def ignored(self) -> dict[str, str]:
        sections = {name: each for name, each in self if isinstance(each, Settings)}
        return flatten({name: each.ignored() for name, each in sections.items()})

    def flat(self) -> dict[str, Any]:
        """Every setting as JSON holds it, under its dotted name."""
        return flatten(self.model_dump(mode="json"))

    def changed(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with settings replaced, each named as in `flat`."""
        document = self.model_dump(mode="json")
        if BUDGETS & changes.keys():
            document.update(steps=None, minutes=None)
        known = set(flatten(document))
        for section, registry in _SECTIONS.items():
            if (key := f"{section}.{registry.key}") not in changes:
                continue
            chosen = registry.find(changes[key])
            if chosen is not type(getattr(self, section)):  # another class starts from its own defaults
                document[section] = {"size": self.generator.size} if section == "generator" else {}
                known = {name for name in known if not name.startswith(f"{section}.")}
                known |= {f"{section}.{field}" for field in chosen.model_fields}
                if section == "objective" and not chosen.uses_discriminator:
                    document["discriminator"] = None
                    known = {name for name in known if not name.startswith("discriminator.")}
        for name, value in changes.items():
            if name not in known:
                raise BoxpaintError(unknown_name("setting", name, sorted(known)))
            section, _, field = name.rpartition(".")
            (document[section] if section else document)[field] = value
        # Once more through JSON's types, so that a first sitting runs on just what a later one will read.
        return _validated(_validated(document).model_dump(mode="json"))


def flatten(document: Mapping[str, Any]) -> dict[str, Any]:
    """Open each section into dotted names. A name that is already dotted keeps its value whole."""
    flat: dict[str, Any] = {}
    for name, value in document.items():
        is_section = isinstance(value, Mapping) and "." not in name
        flat |= {f"{name}.{key}": each for key, each in value.items()} if is_section else {name: value}
    return flat


def _validated(document: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise BoxpaintError(f"bad setting: {explain(error)}.") from error
