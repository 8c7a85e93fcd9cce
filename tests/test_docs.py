"""The README and the manual: their code runs, their links lead somewhere, and the API reference is true."""

import inspect
import json
import re
import shlex
import shutil
import sys
from contextlib import nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import typer
from PIL import Image, ImageDraw

import boxpaint
from boxpaint import registry
from boxpaint.cli import app
from boxpaint.evaluation.metrics import adherence
from boxpaint.formats.records import Record
from boxpaint.formats.writers import WRITERS
from boxpaint.inference import exporting

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# These need the network, a person, the authors' files or minutes, so they are parsed but not run.
ONLY_PARSED = {"demo", "download", "edit", "import", "tally", "torchrun", "--benchmark", "--compile"}
TABLES = {name: table for name, table in vars(registry).items() if isinstance(table, registry.Registry)}
COLOURS = {"RBC": "red", "WBC": "purple", "Platelets": "blue"}  # the classes of the bundled `cells`
SHORT_RUN = {"minutes": None, "steps": 1}
SHORT_TRIAL = {"seeds": 1, "steps": 1}
SMALL_STEPS = {"batch_size": 2, "validation.share": 0}
# Stands in for a library that is too large to install for one example.
MLFLOW = SimpleNamespace(
    start_run=nullcontext,
    log_metrics=lambda metrics, step: [*map(float, metrics.values()), range(step)],
    log_params=json.dumps,
    log_artifact=lambda file, folder=None: Path(file).read_bytes(),
)


def write_smears(folder, count=20, size=(168, 64)):
    """About the least data that `train` chooses `patch` for, and that `evaluate` has enough of."""
    random, writer, records = np.random.default_rng(0), WRITERS["coco"], []
    (folder / writer.image_folder).mkdir(parents=True)
    for index, (label, colour) in enumerate(islice(cycle(COLOURS.items()), count)):
        picture, (x, y) = Image.new("RGB", size, "pink"), random.uniform(0, 0.7, 2)
        cell = boxpaint.Object(label=label, box=(x, y, x + 0.12, y + 0.3))
        ImageDraw.Draw(picture).ellipse(np.multiply(cell.box, size * 2).tolist(), colour)
        picture.save(path := folder / writer.image_folder / f"{index}.png")
        records.append(Record(path, boxpaint.Layout(objects=[cell]), size))
    writer.write(folder, records, list(COLOURS), {})


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """All that a page may assume its reader to have."""
    folder = tmp_path_factory.mktemp("reader")
    write_smears(export := folder / "my-export")
    shutil.copytree(export, folder / "other-data")
    shutil.make_archive(folder / "download", "zip", export)
    shutil.copy(export / "annotations.json", folder / "labels.json")
    shutil.copytree(export / "images", folder / "photos")
    Image.open(export / "images" / "0.png").save(folder / "photo.jpg")
    layout = {"objects": [{"label": "WBC", "box": [0.3, 0.3, 0.6, 0.7]}]}
    (folder / "layout.json").write_text(json.dumps(layout))
    boxpaint.train(export, folder / "run", settings=SMALL_STEPS, **SHORT_RUN)
    return folder


@pytest.fixture
def readers_folder(readers_files, request, tmp_path, monkeypatch):
    """Work in a copy of those files, where training takes one step and other networks are tiny."""
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    train, evaluate, trained = boxpaint.train, boxpaint.evaluate, set()
    synthesize, trial, export = boxpaint.synthesize, boxpaint.trial, exporting.export_onnx

    def short_train(dataset, out, **options):
        if Path(out) not in trained:  # a page may make its own `run`
            shutil.rmtree(out, ignore_errors=True)
        trained.add(Path(out))
        settings = SMALL_STEPS | (options.get("settings") or {})
        return train(dataset, out, **options | SHORT_RUN | {"settings": settings})

    def short_synthesize(*arguments, count, **options):
        return synthesize(*arguments, count=min(count, 4), **options)

    def cheap_evaluate(*arguments, **options):
        networks = request.getfixturevalue("feature_networks")
        return evaluate(*arguments, **options | {"networks": networks, "sides": tiny.SIDES})

    def short_export(model, path):  # tracing a whole `patch` takes half a minute, and test_patch.py does it
        generator = tiny.generator(len(model.classes), multipliers=(1, 1), adaption="none")
        export(boxpaint.Model(generator, model.classes, {}), path)

    monkeypatch.setattr(exporting, "export_onnx", short_export)
    monkeypatch.setattr(boxpaint, "train", short_train)
    monkeypatch.setattr(boxpaint, "trial", lambda *data, **options: trial(*data, **options | SHORT_TRIAL))
    monkeypatch.setattr(boxpaint, "synthesize", short_synthesize)
    monkeypatch.setattr("boxpaint.trials.trial._PASTED_PICTURES", 2)
    monkeypatch.setattr(boxpaint, "evaluate", cheap_evaluate)
    monkeypatch.setattr(adherence, "fit_probe", partial(adherence.fit_probe, crops_in_all=100))
    monkeypatch.setitem(sys.modules, "mlflow", MLFLOW)
    for table in TABLES.values():
        monkeypatch.setattr(table, "data", dict(table.data))


def parse(arguments):
    """Raises if the command line would refuse these words. Placeholders such as `[--port N]` may stand."""
    name, *words = (word.strip("[]") for word in arguments)
    command = typer.main.get_command(app).commands[name]
    command.make_context(name, ["1" if word.isupper() else word for word in words])


def run_shell(block, cli):
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] not in (["boxpaint"], ["torchrun"]):
            continue
        arguments = words[words.index("boxpaint") + 1 :]
        if ONLY_PARSED.intersection(words) or "hf://" in line:
            parse(arguments)
        else:
            code, _, errors = cli(*arguments)
            assert code == 0, f"{line}\n{errors}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_from_top_to_bottom(page, readers_folder, cli):
    text, names = page.read_text("utf-8"), {"__name__": "__main__", "boxpaint": boxpaint}
    for block in FENCED.finditer(text):
        language, code = block.groups()
        if language == "python":
            padding = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback shows the page's line
            exec(compile(padding + code, page, "exec"), names)
        elif language in ("", "sh", "bash"):
            run_shell(code, cli)
        elif language == "yaml":  # its first line is a comment with the name of its file
            Path(code.split()[1]).write_text(code, "utf-8")
        else:
            assert language in ("text", "json", "console")


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_lead_to_files_and_headings():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("src/boxpaint/bundled/*/README.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert not broken, "\n".join(broken)


def signature(function):
    """As the reference writes it: without annotations or `self`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def entry(name, value):
    is_made_by_users = callable(value) and name not in ("BoxpaintError", "Dataset", "Model")
    return name + signature(value) if is_made_by_users else name


def test_the_api_reference_lists_every_public_name_with_its_signature(scenes, tiny_run):
    expected = {entry(name, getattr(boxpaint, name)) for name in boxpaint.__all__}
    expected |= {f"registry.{name}" for name in TABLES}
    instances = {"model": boxpaint.load(tiny_run), "dataset": boxpaint.read_dataset(scenes), "run": tiny_run}
    for owner, instance in instances.items():
        members = (name for name in dir(instance) if not name.startswith("_"))
        for name in members:
            value = getattr(instance, name)
            expected.add(f"{owner}.{name}" + (signature(value) if inspect.ismethod(value) else ""))
    first_cells = re.findall(r"^\| (`.*?`) \|", prose(ROOT / "docs" / "api.md"), re.MULTILINE)
    assert set(re.findall(r"`(.*?)`", " ".join(first_cells))) == expected
