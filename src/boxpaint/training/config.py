"""Everything that decides what a run learns."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from boxpaint.curricula.choices import AnyCurriculum
from boxpaint.errors import BoxpaintError, explain, unknown_name
from boxpaint.layout import Seed
from boxpaint.models.discriminators.projected import ProjectedSettings
from boxpaint.models.discriminators.resnet import ResNetSettings
from boxpaint.models.lama.settings import GeneratorSettings
from boxpaint.settings import Settings
from boxpaint.training.gan.objective import AdversarialSettings
from boxpaint.training.validation import ValidationSettings

DiscriminatorSettings = Annotated[ProjectedSettings | ResNetSettings, Field(discriminator="name")]


class Config(Settings):
    seed: Seed = 0
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    batch_size: Annotated[int, Field(ge=1, le=4096)]
    mirror: bool = True
    colour_start: bool = False  # start a new generator at the data's mean colour and contrast
    generator: GeneratorSettings
    discriminator: DiscriminatorSettings
    objective: AdversarialSettings
    curriculum: Annotated[AnyCurriculum, Field(discriminator="name")]
    validation: ValidationSettings = ValidationSettings()

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if (self.steps is None) == (self.minutes is None):
            raise ValueError("give either minutes or steps, not both")
        return self

    def flat(self) -> dict[str, Any]:
        """Every setting as JSON holds it, under its dotted name."""
        return flatten(self.model_dump(mode="json"))

    def changed(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with settings replaced, each named as in `flat`."""
        document = self.model_dump(mode="json")
        changes = dict(changes)
        if "steps" in changes or "minutes" in changes:
            document.update(steps=None, minutes=None)
        for section in "discriminator", "curriculum":
            name = changes.pop(f"{section}.name", document[section]["name"])
            if name != document[section]["name"]:
                fresh = _validated(self.model_dump() | {section: {"name": name}})  # with its own defaults
                document[section] = fresh.model_dump(mode="json")[section]
        known = flatten(document)
        for name, value in changes.items():
            if name not in known:
                raise BoxpaintError(unknown_name("setting", name, known))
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
