"""A picture with its labels, as a ZIP file of a Pascal VOC dataset."""

import hashlib
import io
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from PIL import Image

from boxpaint.editor.painting import paint_scene
from boxpaint.editor.photos import Photos
from boxpaint.editor.schemas import Scene
from boxpaint.formats.layout_file import write_layouts
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.inference.model import Model
from boxpaint.layout import Layout


def labelled_archive(model: Model, photos: Photos, scene: Scene) -> bytes:
    """VOC has a label file a picture, so any number of archives unpack into one folder as one dataset.

    `sources/` holds what `boxpaint generate` needs to paint the picture again.
    """
    stem = hashlib.sha256(scene.model_dump_json().encode()).hexdigest()[:12]
    picture, writer, content = paint_scene(model, photos, scene), WRITERS["voc"], io.BytesIO()
    labels = Layout(objects=[*scene.real, *scene.layout.objects])
    record = Record(Path(writer.image_folder, f"{stem}.png"), labels, picture.size)
    with TemporaryDirectory() as name, ZipFile(content, "w") as archive:
        folder = Path(name)
        writer.write(folder, [record], model.classes, model.class_ids)
        write_layouts(folder / "sources" / f"{stem}-layout.json", [scene.layout])
        # The writer's list of pictures is left out: each archive's would replace the one before.
        for file in (*folder.glob("Annotations/*"), *folder.glob("sources/*")):
            archive.write(file, file.relative_to(folder))
        archive.writestr(record.path.as_posix(), png_bytes(picture))
        if scene.photo is not None:
            archive.writestr(f"sources/{stem}-photo.png", png_bytes(photos[scene.photo]))
    return content.getvalue()


def png_bytes(picture: Image.Image) -> bytes:
    content = io.BytesIO()
    picture.save(content, "PNG", compress_level=1)
    return content.getvalue()
