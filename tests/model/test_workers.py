"""Work that is shared among workers gives what it gives in one piece, and the same every time."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

import earwire
from earwire.datasets.loading import load_dataset
from earwire.model import features, memory, products
from earwire.model.features import Features
from earwire.model.loading import load_model
from earwire.model.workers import (
    one_at_a_time,
    side_by_side,
    while_wanted,
    worker_count,
    worker_number,
)
from earwire.question.divergence import FullModel
from earwire.question.network import Network
from earwire.question.patched import Remembered
from earwire.runs.folder.run import Run
from earwire.runs.folder.tensors import Stored
from earwire.search.batch import Batch
from earwire.search.faithful.attribution import AttributionPhase
from earwire.search.faithful.examples import PairedExamples
from earwire.search.faithful.pruning import PruningPhase
from earwire.search.inputs import SearchInputs
from earwire.search.settings import Settings
from support.models import assert_close, random_blocks, random_clips
from support.pairs import write_pairs

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"))


@pytest.mark.parametrize(
    ("threads", "workers"), [(1, 1), (2, 2), (3, 3), (5, 4), (6, 3), (10, 2), (16, 4)]
)
def test_few_threads_are_left_idle(threads, workers, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert worker_count(CPU) == workers
    assert worker_count(torch.device("cuda")) == 1


def test_results_keep_their_order_and_the_callers_settings():
    both_at_work = threading.Barrier(2, timeout=30)

    def work(piece):
        if piece < 2:
            both_at_work.wait()
        time.sleep(0.02 * (piece == 0))
        inner = list(side_by_side(lambda _: worker_number(), [0], CPU))
        settings = (torch.get_num_threads(), torch.is_grad_enabled(), products._may_round.get())
        return piece, inner == [worker_number()] or piece == 5, settings

    with torch.no_grad(), products.rounding_allowed(CPU):
        found = list(side_by_side(work, range(9), CPU, is_small=lambda piece: piece != 5))
    assert found == [(n, True, (2 if n == 5 else 1, False, True)) for n in range(9)]


def test_other_threads_keep_all_of_the_processor():
    torch.set_num_threads(3)  # for which no workers have been started yet
    list(side_by_side(abs, [1], CPU))
    seen = []
    later = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert [*seen, torch.get_num_threads()] == [3, 3]


def test_after_an_error_nothing_is_left_running():
    ended = []

    def work(piece):
        time.sleep(0.05 if piece else 0.01)
        ended.append(piece)
        return 1 / piece

    with pytest.raises(ZeroDivisionError):
        list(side_by_side(work, range(100), CPU))
    by_then = list(ended)
    time.sleep(0.1)
    assert ended == by_then and len(ended) < 10


def test_a_long_piece_is_given_up_once_nobody_waits():
    has_begun = threading.Event()
    taken = []

    def work(piece):
        if piece == 0:
            has_begun.wait(30)
            raise KeyboardInterrupt
        for step in while_wanted(range(3000)):
            has_begun.set()
            taken.append(step)
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        list(side_by_side(work, range(2), CPU))
    assert 0 < len(taken) < 3000


def test_clips_are_dealt_out_evenly_and_come_back_in_their_order():
    blocks = random_blocks()
    clips = Features(random_clips(blocks, [90, 17, 200, 60, 130, 33, 151, 70]))
    sizes = []

    def means(batch):
        sizes.append((worker_number(), len(batch.frames)))
        return torch.stack([rows.mean(0) for rows, _ in batch.clips(Network.whole(blocks)(batch))])

    shared = clips.map(means, range(8))
    workers, frames = zip(*sizes, strict=True)
    assert None not in workers and len(frames) % 2 == 0 and max(frames) < 1.3 * min(frames)
    with one_at_a_time():
        assert_close(shared, clips.map(means, range(8)), 1e-5)


def test_a_long_clip_has_the_memory_to_itself():
    clips = Features([torch.zeros(length, 1) for length in (100, 100, 100, 2000)])
    by_a_worker = clips.map(
        lambda batch: torch.full((len(batch.lengths), 1), worker_number() is not None), range(4)
    )
    assert not by_a_worker.any()


def test_clips_that_fit_only_one_at_a_time_go_one_at_a_time():
    clips = Features([torch.full((200, 1), float(number)) for number in range(2)])

    def first_frames(batch):
        if worker_number() is not None:
            raise MemoryError
        return batch.frames[::200]

    assert clips.map(first_frames, range(2)).tolist() == [[0], [1]]


def test_the_front_end_gives_each_clip_its_own_frames(tiny_model, tones, new_home):
    new_home()
    model = load_model(tiny_model)
    clips = load_dataset(tones).clips[:12]
    cached = features.front_end_outputs(model, clips, lambda progress: None)
    for clip, frames in zip(clips, map(cached.__getitem__, range(len(clips))), strict=True):
        assert_close(frames, model.front_end(model.content_of(clip)), 1e-3)


@pytest.mark.parametrize("kind", ["attribution", "pruning"])
def test_a_shared_step_is_the_whole_step(kind, tiny_ctc, pairs, monkeypatch):
    monkeypatch.setattr(memory, "_LEAST_SHARE", 1)
    model = load_model(tiny_ctc, with_head=True)
    settings = Settings(model=tiny_ctc, setup="faithful")
    examples = PairedExamples(load_dataset(pairs), model, settings)
    schedule = replace(examples.recipe().phases[kind], clips=5)
    whole = Network.whole(model.blocks)
    prior = torch.rand(whole.gates.shape, generator=torch.Generator().manual_seed(0))
    workers = set()

    def first_step():
        objective = FullModel(examples.task, whole, 0.3)
        readout = examples.question().readout
        inputs = SearchInputs(examples.features, readout, objective, examples.train, [], 0)
        network = whole.under(Remembered(whole.weights))
        if kind == "pruning":
            phase = PruningPhase(inputs, schedule, network, prior)
        else:
            phase = AttributionPhase(inputs, schedule, network, also_by_kl=True)
        return phase.step(0, 0, 1.0), phase.state

    def batch(indices, plain=examples.features.batch):
        workers.add(worker_number())
        return plain(indices)

    monkeypatch.setattr(examples.features, "batch", batch)
    point, state = first_step()
    assert None not in workers
    with one_at_a_time():
        expected_point, expected = first_step()
    for name in ("mean", "use") if kind == "pruning" else ("scores",):
        assert_close(state[name], expected[name], 1e-3)
    figure = "loss" if kind == "pruning" else "total"
    assert point[figure].item() == pytest.approx(expected_point[figure].item(), rel=1e-3)


def test_no_workers_race_for_a_pair_that_a_step_has_twice(tiny_ctc, pairs, monkeypatch):
    monkeypatch.setattr(memory, "_LEAST_SHARE", 1)
    model = load_model(tiny_ctc, with_head=True)
    settings = Settings(model=tiny_ctc, setup="faithful")
    examples = PairedExamples(load_dataset(pairs), model, settings)
    schedule = replace(examples.recipe().phases["pruning"], clips=5)
    objective = FullModel(examples.task, Network.whole(model.blocks), 0.3)
    readout = examples.question().readout
    inputs = SearchInputs(examples.features, readout, objective, examples.train[:7], [], 0)
    kinds = set()
    for step in range(8):
        batch = Batch(inputs, schedule, step, lambda *numbers: np.random.default_rng(numbers))
        has_repeats = len(set(batch.clips)) < 5
        is_shared = None not in batch.each(lambda part: worker_number())
        kinds.add((has_repeats, is_shared))
    assert kinds == {(True, False), (False, True)}


@pytest.mark.slow
def test_a_shared_search_follows_from_its_seed(tiny_ctc, pairs, new_home, monkeypatch):
    monkeypatch.setattr(memory, "_LEAST_SHARE", 1)
    runs = []
    for _ in range(2):
        folder = new_home() / "run"
        earwire.discover(pairs, folder, model=tiny_ctc, setup="faithful", steps=8)
        runs.append(Run(folder))
    first, second = runs
    assert torch.equal(Stored.load(first).scores, Stored.load(second).scores)
    assert first.result.evidence == second.result.evidence
    assert first.read("summary.json") == second.read("summary.json")


@pytest.mark.slow
@pytest.mark.parametrize("setup", ["discogp", "edges-only", "finetuned", "faithful"])
def test_a_search_that_shares_and_rounds_all_it_can_still_works(
    setup, tiny_model, tones, new_home, monkeypatch
):
    """A tiny model's products and batches are otherwise too small for either."""
    monkeypatch.setattr(products, "_LARGE", 0)
    monkeypatch.setattr(memory, "_LEAST_SHARE", 1)
    sizes = {
        "discogp": {"weight_density": 0.2, "edge_density": 0.2},
        "edges-only": {"edge_density": 0.3},
    }
    choices = {"model": tiny_model, "setup": setup, "steps": 40, **sizes.get(setup, {})}
    summary = earwire.discover(tones, new_home() / "run", **choices)
    assert summary["accuracy"]["circuit"] > 0.8
