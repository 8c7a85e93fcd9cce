"""What `boxpaint info` and a notebook say of a model."""

from textwrap import shorten
from typing import Any

from boxpaint import markup
from boxpaint.inference.card import Card
from boxpaint.models.base import Generator


class Summary:
    def __init__(self, generator: Generator, classes: list[str], card: Card | None) -> None:
        self._settings, self._classes, self._card = generator.settings, classes, card
        self._parameters = sum(each.numel() for each in generator.parameters())

    def as_json(self) -> dict[str, Any]:
        return {
            "family": self._settings.family,
            "size": self._settings.size,
            "parameters": self._parameters,
            "classes": self._classes,
            "capabilities": self._settings.capabilities._asdict(),
            "generator": self._settings.model_dump(mode="json"),
            "card": self._card and self._card.model_dump(mode="json", exclude={"trained_on"}),
        }

    def as_html(self) -> str:
        return markup.table(self.rows(), headed=False)

    def rows(self) -> list[tuple[str, str]]:
        able = [name.replace("_", " ") for name, has in self._settings.capabilities._asdict().items() if has]
        rows = [
            ("family", f"{self._settings.family}, {self._parameters:,} parameters"),
            ("size", str(self._settings.size)),
            ("classes", f"{len(self._classes):,}: {shorten(', '.join(self._classes), 300)}"),
            ("capabilities", ", ".join(able) or "none"),
        ]
        if sampler := self._settings.sampler:
            rows.append(("sampler", f"{sampler.steps} steps, guidance {sampler.guidance:g}"))
        if (card := self._card) is None:
            return [*rows, ("training", "not recorded in this file")]
        data, scores = card.data, ", ".join(f"{name} {value:.4g}" for name, value in card.scores.items())
        return [
            *rows,
            ("training", f"preset {card.preset}, curriculum {card.curriculum}, seed {card.seed}"),
            ("steps", f"{card.steps:,}, in batches of {card.batch_size:,}"),
            *([("fine-tuned from", f"SHA-256 {card.from_model[:12]}")] if card.from_model else []),
            ("data", f"{data.name} ({data.format}), {data.pictures:,} pictures, {data.boxes:,} boxes"),
            ("scores", scores or "none: validation did not score this step"),
            ("version", f"Boxpaint {card.version}"),
        ]
