"""`earwire lens` on Whisper: the whole command, and its work once the model is loaded.

python benchmarks/lens.py [CLIP] [--model ID] [--check]

Whisper's plain pass is its encoder and one step of its decoder. --check also has Hugging Face
decode each block's output, a token at a time, and compares the words.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from commands import command_seconds, print_times, repeated_word
from transformers import AutoModelForSpeechSeq2Seq, GenerationMixin
from transformers.modeling_outputs import BaseModelOutput

from earwire.explain.lens import Lens
from earwire.model.families.whisper_decoder import WhisperDecoder
from earwire.model.loading import load_model


@torch.no_grad()
def hugging_faces_texts(lens: Lens) -> list[str]:
    """By its plain greedy search, which unlike Whisper's own never starts a transcript anew."""
    head = lens.model.head
    assert isinstance(head, WhisperDecoder)
    network = AutoModelForSpeechSeq2Seq.from_pretrained(lens.model.name)
    texts = []
    for stream in lens.streams:
        (ids,) = GenerationMixin.generate(
            network,
            encoder_outputs=BaseModelOutput(stream[None]),
            decoder_input_ids=torch.tensor([head.start]),
            max_length=network.config.max_target_positions,
        )
        texts.append(head.tokenizer.decode(ids, skip_special_tokens=True).strip())
    return texts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", nargs="?", type=Path, help="by default, 3 s of a shipped word")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--check", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clip = given.clip or repeated_word("no", 3, Path(scratch))
        times = {"the whole command": command_seconds("lens", clip, "--model", given.model)}
        model = load_model(given.model, with_head=True)
        began = time.perf_counter()
        lens = Lens(model, model.utterance(clip))
        blocks = lens.reading().blocks
        times["its work after loading"] = time.perf_counter() - began
        print("tokens after each block:", *(len(block.probabilities) - 1 for block in blocks))
        if given.check:
            began = time.perf_counter()
            theirs = hugging_faces_texts(lens)
            times["Hugging Face's decoding"] = time.perf_counter() - began
            print("the same words:", theirs == [block.text for block in blocks])
        print_times(given.model, clip, times)
