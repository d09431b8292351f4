# Each target but hardware first makes .venv, and installs what it needs there.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint benchmark hardware

example: .venv/.photo
	$(BIN)/python examples/grade_photo.py $(ARGS)

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 $(or $(ARGS),-m "not slow")

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

# A machine with a GPU may have no network, so this one installs nothing.
hardware:
	$(PYTHON) -m tests.hardware $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra in setup.cfg.
.venv/.%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch $@
