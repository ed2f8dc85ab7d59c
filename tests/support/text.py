"""A small random text model, and prompts in its vocabulary."""

import csv
from itertools import product

from support.models import shaken

ANSWERS = {"cat": "purrs", "dog": "barks", "cow": "moos"}
FILLERS = ("a", "big", "small", "old", "young", "red", "<b>", "=1")
WORDS = ["[UNK]", "[BOS]", "the", "bark", "##ing", "sleeps", *FILLERS, *ANSWERS, *ANSWERS.values()]
_SIZES = {
    "gpt2": {"n_layer": 2, "n_head": 4, "n_embd": 32, "n_positions": 16},
    "llama": {
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "hidden_size": 32,
        "intermediate_size": 48,
        "max_position_embeddings": 16,
    },
}


def save_tiny_decoder(folder, family="gpt2", **changes):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

    pieces = Tokenizer(models.WordPiece({w: n for n, w in enumerate(WORDS)}, unk_token="[UNK]"))
    pieces.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces, unk_token="[UNK]", bos_token="[BOS]"
    )
    tokenizer.save_pretrained(folder)
    settings = {
        "vocab_size": len(WORDS),
        "initializer_range": 0.2,
        "bos_token_id": 1,
        "eos_token_id": 1,
    }
    shaken(AutoModelForCausalLM, family, **settings | _SIZES[family] | changes).save_pretrained(
        folder
    )
    return folder


def prompt_rows():
    """The animal decides the answer, and is never the last word."""
    rows, answers = [], list(ANSWERS.values())
    for number, (first, last, animal) in enumerate(product(FILLERS, FILLERS, ANSWERS)):
        wrong = answers[(number + 1 + number // 3 % 2) % 3]
        rows.append([f"{'the ' * (number % 2)}{first} {animal} {last}", ANSWERS[animal], wrong])
    return rows


def write_prompts(path, rows=None, header=("prompt", "correct", "wrong")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *(prompt_rows() if rows is None else rows)])
    return path
