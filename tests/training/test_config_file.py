"""`--config`"""

import json

import pytest
import tiny
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

import boxpaint
from boxpaint import BoxpaintError
from boxpaint.training.config_file import read_config

NAMES = st.sampled_from(["width", "rate_drops", "no", "a b", "細胞", "🐈"])
SCALARS = st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | NAMES
VALUES = (
    st.none()
    | SCALARS
    | st.lists(SCALARS, max_size=3)
    | st.dictionaries(st.text(max_size=4), SCALARS, max_size=3)
)
LAUGHS = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("config") / "train.yaml"

    def write_and_read(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_config(file)

    return write_and_read


@given(st.dictionaries(st.tuples(NAMES, NAMES), VALUES, max_size=4), st.booleans(), st.booleans())
@example({("a", "b"): {"🐈": 1}}, False, True)
def test_settings_come_back_whether_nested_or_dotted_as_yaml_or_json(read, settings, nested, as_json):
    dotted, sections = {".".join(key): value for key, value in settings.items()}, {}
    for (section, name), value in settings.items():
        sections.setdefault(section, {})[name] = value
    document = sections if nested else dotted
    text = json.dumps(document) if as_json else yaml.safe_dump(document)
    assert read(text).settings == dotted


@given(st.binary(max_size=30) | st.text("ab.:-?&*!<[]{},'\"#|>\n\t 1", max_size=30))
def test_any_file_gives_settings_or_a_message_that_names_it(read, content):
    try:
        assert all(isinstance(name, str) for name in read(content).settings)
    except BoxpaintError as error:
        assert "train.yaml" in str(error)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_they_do_after_set(read, encoding):
    text = """
        preset: fast  # a comment
        size: 64x48
        generator:
        objective: {generator_rate: &rate 1e-4, discriminator_rate: *rate, pixel_steps: ~}
        discriminator.network: "123"
        curriculum:
          scores: {no: 1, 007: 0.5}
    """
    assert read(text.replace("\n", "\r\n").encode(encoding)) == (
        "fast",
        {
            "generator.size": "64x48",
            "objective.generator_rate": 1e-4,
            "objective.discriminator_rate": 1e-4,
            "objective.pixel_steps": None,
            "discriminator.network": "123",
            "curriculum.scores": {"no": 1, "007": 0.5},
        },
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: 1\nsteps: 2", "line 2: gives steps twice"),
        ("size: 64\ngenerator: {size: 32}", "gives generator.size twice"),
        ("steps=100", "holds no settings"),
        ("", "holds no settings"),
        ("generator:\n\twidth: 8", "is not valid YAML.*line 2"),
        ("device: cuda", "Give it to the command, as --device"),
        ("a: &a {b: 1}\nc: {<<: *a}", "a key must be a name"),
        ("a: &a [*a]", "levels deep"),
        (LAUGHS, "over 20,000 values"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(read, text, message):
    with pytest.raises(BoxpaintError, match=f"train.yaml: .*{message}"):
        read(text)


def test_options_override_the_file(scenes, tiny_run, cli, tmp_path):
    document = tiny.TRAINING["settings"] | {
        "preset": "fast",
        "size": 32,
        "minutes": 9,
        "seed": 4,
        "batch_size": 9,
    }
    (file := tmp_path / "train.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(document))))
    command = "train", scenes, "--config", file, "--device=cpu", "--set=batch_size=3"
    assert cli(*command, "--out", tmp_path / "same", "--steps=6", "--seed=0")[0] == 0
    assert (tmp_path / "same/model.safetensors").read_bytes() == tiny_run.model_path.read_bytes()
    assert cli(*command, "--out", tmp_path / "seeded", "--steps=1")[0] == 0
    assert boxpaint.load(tmp_path / "seeded").card.seed == 4

    file.write_text("generator: {widht: 8}")
    code, _, message = cli(*command, "--out", tmp_path / "misspelt")
    assert (code, f"{file}: unknown setting 'generator.widht'" in message) == (2, True)


def test_values_in_other_spellings_give_the_same_run(read, tiny_run):
    settings = read("mirror: FALSE\ncolour_start: no\nbatch_size: 3.0\nsteps: '7'\nseed: 010").settings
    config = tiny_run.read_record().config.changed(settings)
    assert (config.mirror, config.colour_start) == (False, False)
    assert (config.batch_size, config.steps, config.seed) == (3, 7, 10)


def test_a_runs_own_record_repeats_it(scenes, tiny_run, tmp_path):
    run = boxpaint.train(scenes, tmp_path, config=tiny_run.record_path, device="cpu")
    assert run.model_path.read_bytes() == tiny_run.model_path.read_bytes()
