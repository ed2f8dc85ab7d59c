#!/usr/bin/env bash
# The GPU's tests and then the benchmark, offline and with nothing installed but PyTorch's usual
# company: transformers, safetensors, numpy, networkx, jaxtyping, psutil and pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD/engine${PYTHONPATH:+:$PYTHONPATH}" HF_HUB_OFFLINE=1 PYTHONUNBUFFERED=1
python3 -m pytest -q tests/discovery/test_gpu.py
python3 benchmarks/search.py --device cuda "$@"
