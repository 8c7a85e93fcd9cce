from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep decoded pixels out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXPAINT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """Public datasets that are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The folder of a dataset of 24 drawn scenes."""
    from boxpaint.data.demo_scenes import write_demo_scenes

    folder = tmp_path_factory.mktemp("scenes")
    write_demo_scenes(folder, count=24)
    return folder
