from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture(autouse=True)
def data_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("EARWIRE_HOME", str(home))
    return home


@pytest.fixture
def samples():
    """The folder of real, public samples that may lie beside the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the real samples in ../shared/data")
    return SHARED
