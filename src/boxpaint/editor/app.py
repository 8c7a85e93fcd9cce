"""The editor's JSON API, and the files of its page."""

import asyncio
import hashlib
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, cast

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from boxpaint.drawing import distinct_colour
from boxpaint.editor.archive import labelled_archive, png_bytes
from boxpaint.editor.guard import MAX_PHOTO_BYTES, UPLOAD_PATH, Guard
from boxpaint.editor.painting import paint_picture, paint_regions, paint_scene, paint_thumbnail
from boxpaint.editor.photos import Photos, UnknownPhotoError
from boxpaint.editor.schemas import (
    ClassDescription,
    Description,
    InpaintRequest,
    KeyedRegion,
    Painting,
    PaintOptions,
    Photo,
    Scene,
    Transfer,
)
from boxpaint.editor.starts import MOST_STARTS, Source, list_starts, most_objects
from boxpaint.editor.worker import Worker
from boxpaint.errors import BoxpaintError, explain
from boxpaint.formats.layout_file import parse_layouts
from boxpaint.inference.latents import with_seeds
from boxpaint.inference.model import Model
from boxpaint.layout import Layout

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_CLIENT_LEFT = 499
_LONGEST_NAME_COMPARED = 500
_MOST_ERASED = 600
_UPLOADS_AT_ONCE = 2


def create_app(model: Model, name: str, sources: Mapping[str, Source], host: str, workspace: str) -> FastAPI:
    """The editor as a web application.

    Args:
        model: The model to paint with.
        name: What the page calls the model.
        sources: Layouts and photographs to start from, by name.
        host: What the server listens on.
        workspace: Tells apart the pieces of work that a browser keeps. It must outlast a restart.

    Returns:
        The application, for `create_server`.
    """
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="Boxpaint editor", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    worker, photos, uploading = Worker(), Photos(), asyncio.Semaphore(_UPLOADS_AT_ONCE)
    description = Description(
        name=name,
        width=model.size.width,
        height=model.size.height,
        classes=[
            ClassDescription(name=each, colour=distinct_colour(at)) for at, each in enumerate(model.classes)
        ],
        capabilities=[each for each, has in model.capabilities._asdict().items() if has],
        most_objects=most_objects(model),
        most_photo_bytes=MAX_PHOTO_BYTES,
        starts=list_starts(model, sources, photos),
        workspace=hashlib.sha256(ascii([workspace, model.classes]).encode()).hexdigest()[:16],
        instance=secrets.token_hex(8),
    )
    app.add_middleware(Guard, host=host, instance=description.instance)

    @app.get("/api/model", response_model_exclude_none=True)
    async def describe() -> Description:
        """The model, the editor's limits and what there is to start from."""
        return description

    @app.post("/api/paint", response_model_exclude_none=True)
    async def paint(request: Request, layout: Layout, options: Annotated[PaintOptions, Query()]) -> Painting:
        """Paint one layout."""
        _check(model, [layout])
        return await worker.run(
            lambda: paint_picture(model, layout, options), request.is_disconnected, options.draft
        )

    @app.post("/api/read", response_model_exclude_none=True)
    async def read(request: Request) -> list[Layout]:
        """The body is the content of a layout file. Gives its first layouts, with every seed filled in."""
        found = _layouts_in(await request.body())[:MOST_STARTS]
        _check(model, found)
        return [with_seeds(layout, 0, position) for position, layout in enumerate(found)]

    @app.post("/api/thumbnail")
    async def thumbnail(request: Request, scene: Scene) -> Response:
        """A small PNG of a scene."""
        _check(model, [scene.layout])
        small = await worker.run(lambda: paint_thumbnail(model, photos, scene), request.is_disconnected)
        return Response(png_bytes(small), media_type="image/png")

    @app.post("/api/picture")
    async def picture(request: Request, scene: Scene) -> Response:
        """A PNG of a scene, at its own size."""
        _check(model, [scene.layout])
        png = await worker.run(lambda: png_bytes(paint_scene(model, photos, scene)), request.is_disconnected)
        return Response(png, media_type="image/png")

    @app.post("/api/dataset")
    async def dataset(request: Request, scene: Scene) -> Response:
        """A ZIP file of a scene's picture with its labels."""
        _check(model, [scene.layout])
        _check(model, [Layout(objects=scene.real)])
        archive = await worker.run(lambda: labelled_archive(model, photos, scene), request.is_disconnected)
        return Response(archive, media_type="application/zip")

    @app.post(UPLOAD_PATH)
    async def upload(request: Request) -> Photo:
        """The body is the content of a picture file, which is held for painting into."""
        if not model.capabilities.inpainting:
            raise BoxpaintError(f"is a picture, and {name} cannot paint into one. Use a `patch` model.")
        async with uploading:  # the bodies of the others wait in their clients, not in memory
            content = await request.body()
            return await worker.run(lambda: photos.receive(content), request.is_disconnected)

    @app.get(UPLOAD_PATH + "/{key}")
    async def photo(request: Request, key: str) -> Response:
        """A photograph as the model sees it: upright, in RGB, as a PNG."""
        png = await worker.run(lambda: png_bytes(photos[key]), request.is_disconnected)
        return Response(png, media_type="image/png")

    @app.post("/api/inpaint", response_model_exclude_none=True)
    async def inpaint(
        request: Request, edit: InpaintRequest, options: Annotated[Transfer, Query()]
    ) -> list[KeyedRegion]:
        """The regions of a photograph that an edit changes."""
        _check(model, [edit.layout])
        return await worker.run(
            lambda: list(paint_regions(model, photos[edit.photo], edit, options)),
            request.is_disconnected,
            options.draft,
        )

    _add_page(app)
    _add_refusals(app)
    return app


def _add_page(app: FastAPI) -> None:
    # Read now, so that a request only ever picks from this table.
    files = {
        file.relative_to(_STATIC).as_posix(): (file.read_bytes(), _MEDIA_TYPES[file.suffix])
        for file in _STATIC.rglob("*")
        if file.suffix in _MEDIA_TYPES
    }

    @app.get("/{file:path}", include_in_schema=False)
    async def page(file: str) -> Response:
        if found := files.get(file or "index.html"):
            return Response(found[0], headers=_PAGE_HEADERS, media_type=found[1])
        raise HTTPException(404)


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(BoxpaintError)
    @app.exception_handler(RequestValidationError)
    async def refuse(_: Request, error: Exception) -> Response:
        cause = str(error) if isinstance(error, BoxpaintError) else explain(cast(ValidationError, error))
        return JSONResponse({"detail": cause.encode(errors="replace").decode()}, 422)

    @app.exception_handler(UnknownPhotoError)
    async def ask_for_photo(*_: object) -> Response:
        return JSONResponse({"detail": "The server does not have this photograph. Open its file again."}, 404)

    @app.exception_handler(ClientDisconnect)
    async def drop(*_: object) -> Response:
        return Response(status_code=_CLIENT_LEFT)


def _check(model: Model, layouts: Sequence[Layout]) -> None:
    limit = most_objects(model)
    for position, layout in enumerate(layouts):
        if len(layout.objects) > limit:
            raise BoxpaintError(
                f"layout {position}: has {len(layout.objects):,} objects, and the editor's limit is {limit}. "
                "Paint it with `boxpaint generate`."
            )
        if layout.erase and len(layout.erase) > _MOST_ERASED:
            raise BoxpaintError(
                f"layout {position}: erases {len(layout.erase):,} boxes, and the editor's limit is "
                f"{_MOST_ERASED}. Paint it with `boxpaint generate`."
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
