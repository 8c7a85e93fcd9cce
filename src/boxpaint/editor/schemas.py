"""What the editor's requests and answers hold."""

from typing import Literal

from pydantic import BaseModel, Field

from boxpaint.drawing import Colour
from boxpaint.layout import MAX_OBJECTS, Layout, Object
from boxpaint.settings import Settings


class ClassDescription(BaseModel):
    name: str
    colour: Colour


class Photo(BaseModel):
    id: str = Field(description="The SHA-256 of the photograph's file.")
    width: int
    height: int


class Start(BaseModel):
    name: str
    layout: Layout = Field(description="With a photograph, its objects are those that the photograph shows.")
    photo: Photo | None = None


class Description(BaseModel):
    name: str
    width: int
    height: int
    classes: list[ClassDescription]
    capabilities: list[str] = Field(description="What the model can do, such as masks or inpainting.")
    most_objects: int
    most_photo_bytes: int
    starts: list[Start]
    workspace: str = Field(description="The name under which a browser keeps its work.")
    instance: str = Field(description="Differs each time that the server is started.")


class Transfer(Settings):
    encoding: Literal["png", "rgba"] = Field("png", description="rgba spares both sides the compression.")
    draft: bool = Field(False, description="Leave a core free. A pixel may then be off by one level in 255.")


class PaintOptions(Transfer):
    masks: Literal["raw", "adapted"] | None = None


class Painting(BaseModel):
    layout: Layout = Field(description="The layout with every seed filled in.")
    picture: str = Field(description="A PNG as a data URL, or else rows of RGBA bytes in base64.")
    masks: str | None = Field(None, description="If asked for, a PNG in class colours, as a data URL.")


class InpaintRequest(Settings):
    photo: str
    layout: Layout
    known: set[str] = Field(default_factory=set, description="The keys of regions that the client has.")


class KeyedRegion(BaseModel):
    """A rectangle to paste onto the photograph. One that the client has carries only its key."""

    key: str
    box: tuple[int, int, int, int] | None = Field(
        default=None, description="Left, top, right, bottom in pixels."
    )
    picture: str | None = None


class Scene(Settings):
    """A whole picture, or an edit of a photograph."""

    layout: Layout
    photo: str | None = None
    real: list[Object] = Field(
        [], max_length=MAX_OBJECTS, description="The photograph's objects that remain."
    )
    focus: Object | None = Field(None, description="The object that a thumbnail shows close up.")
