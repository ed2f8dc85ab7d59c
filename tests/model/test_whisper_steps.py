import pytest
import torch

from earwire.model.families import whisper_decoder
from earwire.model.families.whisper_steps import repetition
from earwire.model.loading import load_model
from support.models import assert_close
from support.pairs import save_speaking_whisper


def test_a_repetition_goes_on_with_its_longest_match():
    assert repetition([7, 1, 2, 3, 1, 2], 5) == [3, 1, 2, 3, 1]
    assert repetition([4, 5, 5, 5, 6, 4, 5, 5, 5], 3) == [6, 4, 5]
    assert repetition([1, 2, 3, 1], 5) == repetition([], 5) == []


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    folder = save_speaking_whisper(tmp_path_factory.mktemp("whisper"))
    head = load_model(str(folder), with_head=True).head
    head.decoder.set_attn_implementation("eager")  # the other kinds return no attention weights
    head._never = [head.end]  # so that it writes until it is full
    return head


@pytest.mark.slow
@pytest.mark.parametrize("right", [0, 3, 1000], ids=["wrong", "partly right", "right"])
def test_a_transcript_is_hugging_faces_whatever_is_guessed(head, monkeypatch, right):
    width = head.output.in_features
    frames = torch.randn(20, width, generator=torch.Generator().manual_seed(0))
    ids = list(head.start)
    while True:
        theirs = head.decoder(torch.tensor([ids]), None, frames[None], output_attentions=True)
        logits = head.output(theirs.last_hidden_state[0, len(head.start) - 1 :])
        if len(ids) == head.decoder.config.max_target_positions:
            break
        never = head._never + (head._never_first if ids == head.start else [])
        ids.append(int(logits[-1].index_fill(0, torch.tensor(never), -torch.inf).argmax()))
    tokens = ids[len(head.start) :]

    def guess(said, count):
        coming = tokens[len(said) :][: count if said else 0]
        return coming[:right] + [(one + 1) % head.output.out_features for one in coming[right:]]

    monkeypatch.setattr(whisper_decoder, "repetition", guess)
    ours = head.transcribe(frames)
    assert list(ours.tokens) == tokens and len(tokens) > 8
    assert_close(ours.logits, logits)
    attention = torch.stack([theirs.cross_attentions[n][0, h] for n, h in head._aligning]).mean(0)
    assert_close(ours.attention, attention[len(head.start) - 1 :])
    assert_close(head(frames, tokens), logits)


@pytest.mark.slow
def test_ways_that_are_read_together_do_not_see_each_other(head):
    frames = torch.randn(20, head.output.in_features, generator=torch.Generator().manual_seed(0))
    ways = [(1,), (1, 2, 3), (1, 3), (2, 2), (1, 2)]
    ours = head.decoding(frames).read(head.start).after.states_after(ways)
    for way, state in zip(ways, ours, strict=True):
        theirs = head.decoder(torch.tensor([[*head.start, *way]]), None, frames[None])
        assert_close(state, theirs.last_hidden_state[0, -1])


@pytest.mark.slow
def test_each_tokens_text_is_the_tokenizers(head):
    assert head.tokens == head.pieces(list(range(head.output.out_features)))
