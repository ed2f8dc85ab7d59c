# Short names for start.py's commands.
PYTHON ?= python3
START := $(if $(shell command -v uv),uv run,$(PYTHON)) start.py

.PHONY: run quick test lint lock

run:
	@$(START)

quick test lint:
	@$(START) $@

# Keeps the versions that are locked, where it can. PyTorch's build chooses its own GPU libraries.
lock:
	uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-annotate --custom-compile-command 'make lock' --output-file constraints.txt
	grep -Ev '^(nvidia-|cuda-|triton)' constraints.txt > constraints.new
	mv constraints.new constraints.txt
