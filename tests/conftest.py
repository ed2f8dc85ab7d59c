import gc
import sys
from pathlib import Path

import pytest
import torch

import earwire
from support.audio import write_tones
from support.models import save_tiny_model, share_kernels
from support.pairs import save_tiny_ctc, write_pairs
from support.text import save_tiny_decoder, write_prompts

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
# The groups that take longest, which go first, so that neither worker ends alone.
LONGEST = ("app", "test_discover", "test_real_scoring", "test_survival", "test_faithful")
LONGEST += ("test_cluster", "test_paper", "test_device", "test_text", "test_bare_host")

# The models here are so small that more threads only wait for each other.
torch.set_num_threads(1)
# The libraries hold millions of objects, and collecting as often as usual keeps walking them all.
gc.set_threshold(200_000)


class _FreezeLibraries:
    """Each search begins with a full collection. Only the first after an import walks all that the
    libraries hold, which takes longer than many a tiny search."""

    modules = 0

    def __call__(self, phase, collection):
        if phase == "stop" and collection["generation"] == 2 and len(sys.modules) > self.modules:
            self.modules = len(sys.modules) + 20
            gc.freeze()


gc.callbacks.append(_FreezeLibraries())


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory, pytestconfig):
    """No test touches the user's own home. All workers and sessions share the compiled kernels."""
    if cache := getattr(pytestconfig, "cache", None):
        (tmp_path_factory.getbasetemp() / "kernels").symlink_to(cache.mkdir("kernels"))
    with pytest.MonkeyPatch.context() as patch:
        path = share_kernels(tmp_path_factory.mktemp("home"))
        patch.setenv("EARWIRE_HOME", str(path))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield path


@pytest.fixture
def new_home(tmp_path_factory, monkeypatch):
    """Call it to move to an empty home, with nothing cached but the compiled kernels."""

    def move():
        path = tmp_path_factory.mktemp("home")
        monkeypatch.setenv("EARWIRE_HOME", str(share_kernels(path)))
        return path

    return move


@pytest.fixture
def samples():
    """The folder of real, public samples that may lie beside the repository."""
    if not SHARED.is_dir():
        pytest.skip("needs the real samples in ../shared/data")
    return SHARED


@pytest.fixture(params=["c", "pytorch"])
def kernels(request, monkeypatch):
    """Runs a test with the C kernels, and as on a machine with no compiler."""
    from earwire.model import native

    if request.param == "pytorch":
        monkeypatch.setenv("CC", "no-such-compiler")
        assert native.library() is None
    elif native.library() is None:
        pytest.skip("needs a C compiler")


@pytest.fixture
def bfloat16(monkeypatch):
    """Products of any size round where that is allowed, as on a processor with bfloat16."""
    import torch

    from earwire.model import products

    monkeypatch.setattr(products, "_LARGE", 0)
    if products.has_bfloat16():
        return

    def plain_product(x, matrix, bias, *_):
        return torch.nn.functional.linear(x, matrix, bias)

    monkeypatch.setattr(products, "has_bfloat16", lambda: True)
    monkeypatch.setattr(products, "_has_onednn", lambda: True)
    # oneDNN refuses bfloat16 on most other processors, so PyTorch's slow products stand in.
    for name, stand_in in [
        ("_linear_pointwise", plain_product),
        ("_reorder_linear_weight", lambda matrix, _: matrix),
    ]:
        monkeypatch.setattr(torch.ops.mkldnn, name, stand_in, raising=False)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny-model")))


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    return write_tones(tmp_path_factory.mktemp("data") / "tones")


@pytest.fixture(scope="session")
def quick(tiny_model):
    """Choices for a search that takes seconds."""
    return {"model": tiny_model, "steps": 40, "weight_density": 0.2, "edge_density": 0.2}


@pytest.fixture(scope="session")
def finished(home, tones, quick, tmp_path_factory):
    """The summary of one finished run, which no test may change."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARWIRE_HOME", str(home))
        return earwire.discover(tones, tmp_path_factory.mktemp("runs") / "tones-run", **quick)


@pytest.fixture(scope="session")
def tiny_decoder(tmp_path_factory):
    return str(save_tiny_decoder(tmp_path_factory.mktemp("tiny-decoder")))


@pytest.fixture(scope="session")
def prompts(tmp_path_factory):
    return write_prompts(tmp_path_factory.mktemp("data") / "pets.csv")


@pytest.fixture(scope="session")
def tiny_ctc(tmp_path_factory):
    return str(save_tiny_ctc(tmp_path_factory.mktemp("tiny-ctc")))


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("data") / "lo-hi")


@pytest.fixture(scope="session")
def faithfully(tiny_ctc):
    """Choices for a faithful search that takes seconds."""
    return {"model": tiny_ctc, "setup": "faithful", "steps": 30, "edge_density": 0.2}


@pytest.fixture(scope="session")
def faithful(home, pairs, faithfully, tmp_path_factory):
    """The summary of one finished faithful run, which no test may change."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARWIRE_HOME", str(home))
        return earwire.discover(pairs, tmp_path_factory.mktemp("runs") / "lo-hi", **faithfully)


def pytest_collection_finish():
    gc.freeze()


def group_of(item):
    return "app" if item.path.parent.name == "app" else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share costly fixtures stay in one worker. Those of the app, and those that need a
    finished search, are slow."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if group_of(item) == "app" or {"finished", "faithful"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    places = {group: place for place, group in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(group_of(item), len(places)))
