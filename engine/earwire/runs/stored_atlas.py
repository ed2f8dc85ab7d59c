"""A run's `atlas.safetensors`. Controls, which are only ever scored, have none."""

from safetensors import SafetensorError

from earwire.circuit.wiring import Wiring
from earwire.evidence.atlas import Atlas
from earwire.models.blocks import Shape
from earwire.runs.folder import Run
from earwire.storage import read_tensors, write_tensors

FILE = "atlas.safetensors"


def save_atlas(run: Run, atlas: Atlas) -> None:
    arrays = {"means": atlas.means, "edge_effects": atlas.edge_effects, "nodes": atlas.nodes}
    facts = {"clips": atlas.clips, "score": atlas.score}
    write_tensors(run.path / FILE, {n: a for n, a in arrays.items() if a is not None}, facts)


def load_atlas(run: Run, wiring: Wiring, shape: Shape) -> Atlas | None:
    if not (run.path / FILE).exists():
        return None
    try:
        arrays, facts = read_tensors(run.path / FILE)
        count = len(wiring.nodes)
        shapes = {
            "means": (count, 1 + shape.causal, shape.width),
            "edge_effects": (len(wiring),),
            "nodes": (count, 3),
        }
        if any(array.shape != shapes[name] for name, array in arrays.items()):
            raise ValueError("it is for another circuit")
        return Atlas(arrays["means"], arrays["edge_effects"], arrays.get("nodes"), **facts)
    except (OSError, KeyError, TypeError, ValueError, SafetensorError) as error:
        raise run.damaged(FILE, error) from error
