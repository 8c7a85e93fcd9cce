"""The editor's JSON API, and the files of its page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, cast

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError

from boxpaint.drawing import Colour, distinct_colour
from boxpaint.editor.guard import Guard
from boxpaint.editor.painter import Options, Painter, Painting
from boxpaint.editor.starts import MOST_STARTS, most_objects, starting_layouts
from boxpaint.errors import BoxpaintError, explain
from boxpaint.formats.layout_file import parse_layouts
from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.layout import Layout

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_CLIENT_LEFT = 499
_LONGEST_NAME_COMPARED = 500


class ClassDescription(BaseModel):
    name: str
    colour: Colour


class Start(BaseModel):
    name: str
    layout: Layout


class Description(BaseModel):
    name: str
    width: int
    height: int
    classes: list[ClassDescription]
    most_objects: int
    starts: list[Start]


def create_app(model: Model, name: str, layouts: Mapping[str, Layout], host: str) -> FastAPI:
    """`name` is what the page calls the model, and `host` is what the server listens on."""
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="Boxpaint editor", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.add_middleware(Guard, host=host)
    painter = Painter(model)
    description = Description(
        name=name,
        width=model.size.width,
        height=model.size.height,
        classes=[
            ClassDescription(name=each, colour=distinct_colour(at)) for at, each in enumerate(model.classes)
        ],
        most_objects=most_objects(model),
        starts=[Start(name=key, layout=each) for key, each in starting_layouts(model, layouts).items()],
    )
    # Read now, so that a request only ever picks from this table.
    files = {
        file.relative_to(_STATIC).as_posix(): (file.read_bytes(), _MEDIA_TYPES[file.suffix])
        for file in _STATIC.rglob("*")
        if file.suffix in _MEDIA_TYPES
    }

    @app.get("/api/model", response_model_exclude_none=True)
    async def describe() -> Description:
        """The model, the editor's limit and the layouts to start from."""
        return description

    @app.post("/api/paint", response_model_exclude_none=True)
    async def paint(request: Request, layout: Layout, options: Annotated[Options, Query()]) -> Painting:
        """Paint one layout."""
        _check(model, [layout])
        if painting := await painter.paint(layout, options, request.is_disconnected):
            return painting
        raise HTTPException(_CLIENT_LEFT)

    @app.post("/api/read", response_model_exclude_none=True)
    async def read(request: Request) -> list[Layout]:
        """The body is the content of a layout file. Gives its first layouts, with every seed filled in."""
        found = _layouts_in(await request.body())[:MOST_STARTS]
        _check(model, found)
        return [with_seeds(layout, 0, position) for position, layout in enumerate(found)]

    @app.get("/{file:path}", include_in_schema=False)
    async def page(file: str) -> Response:
        if found := files.get(file or "index.html"):
            return Response(found[0], headers=_PAGE_HEADERS, media_type=found[1])
        raise HTTPException(404)

    @app.exception_handler(BoxpaintError)
    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: Exception) -> Response:
        cause = str(error) if isinstance(error, BoxpaintError) else explain(cast(ValidationError, error))
        return JSONResponse({"detail": cause.encode(errors="replace").decode()}, 422)

    return app


def _check(model: Model, layouts: Sequence[Layout]) -> None:
    limit = most_objects(model)
    for position, layout in enumerate(layouts):
        if len(layout.objects) > limit:
            raise BoxpaintError(
                f"layout {position}: has {len(layout.objects):,} objects, and the editor's limit is {limit}. "
                "Paint it with `boxpaint generate`."
            )
        for each in layout.objects:  # looking for the names nearest to a huge one would stall every client
            if len(each.label) > _LONGEST_NAME_COMPARED and each.label not in model.classes:
                raise BoxpaintError(f"layout {position}: unknown class of {len(each.label):,} characters.")
    model.check(layouts)


def _layouts_in(content: bytes) -> list[Layout]:
    """The page knows the file's name, and puts it before the message."""
    try:
        return parse_layouts(content, Path("layout.json"))
    except BoxpaintError as error:
        raise BoxpaintError(str(error).removeprefix("layout.json: ")) from error
