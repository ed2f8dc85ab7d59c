"""What is lost where products are rounded: to bfloat16 on a CPU that has it, or to TF32 on CUDA.

    python benchmarks/rounding.py [RUN]

On the test pairs that come with a faithful run, it compares the circuit's figures and the gradient
of its gates with those in full precision.
"""

import sys
from contextlib import nullcontext

import torch

import earwire
from earwire.evaluate.rivals import Rivals
from earwire.model.products import has_bfloat16, rounding_allowed
from earwire.question.gate_gradients import gate_gradients

PAIRS = 16

if __name__ == "__main__":
    circuit = earwire.load(sys.argv[1] if sys.argv[1:] else "see-sea")
    clips = [clip for clip in circuit.view.clips if clip.split == "test"][:PAIRS]
    question = circuit.question
    features = question.features(circuit.model, clips)
    task = question.target.task(clips)
    few = range(4)
    print(f"{circuit.model.device}; bfloat16 on this CPU: {has_bfloat16()}")

    gradients = []
    margins = []
    for name, precision in (
        ("full", nullcontext()),
        ("rounded", rounding_allowed(features.device)),
    ):
        batch = features.batch(few)
        with precision:
            edges = {"circuit": circuit.network.gates}
            responses = Rivals(circuit, features, task).responses(edges, range(len(clips)))
            gradient = gate_gradients(
                circuit.network,
                batch,
                lambda frames, batch=batch: task.margin(question.scores(frames, batch), few),
            )
        gradients.append(torch.from_numpy(gradient))
        margins.append(responses.by_pair["circuit"])
        figures = responses.faithfulness("circuit")
        print(f"{name}: f = {figures.value:.4f}, KL = {figures.kl:.4f}")
    change = abs(margins[1] - margins[0])
    print(
        f"a pair's margin moves by {change.mean():.3f} on average, and at most {change.max():.3f}"
    )
    print(f"the gradients' cosine is {torch.cosine_similarity(*gradients, dim=0):.4f}")
