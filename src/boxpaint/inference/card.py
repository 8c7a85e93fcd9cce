"""A model's card: what its file says of how it was trained. Files are shared, so it holds no path."""

from pydantic import Field

from boxpaint.settings import Settings

MOST_DIGESTS = 20_000


class TrainingData(Settings):
    name: str  # of its folder or file, without the folders above
    format: str
    pictures: int
    boxes: int
    digest: str  # of the training pictures at their size, and their boxes, as in the run's record


class Card(Settings):
    """It holds no time either, so that a resumed run writes the same file as an unbroken one."""

    version: str  # of Boxpaint
    preset: str
    steps: int
    batch_size: int
    seed: int
    curriculum: str
    data: TrainingData
    from_model: str | None = None  # the SHA-256 of the model that was fine-tuned
    scores: dict[str, float]  # validation's, if it scored these very weights
    # Digests like those of `held_out`, of the pictures that it and the models before it were trained on.
    trained_on: list[str] = Field(repr=False)  # sorted, and only the lowest `MOST_DIGESTS`
