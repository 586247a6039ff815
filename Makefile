PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN = .venv/bin

.PHONY: demo test lint install floors

demo: install
	$(BIN)/bbtf demo

test: .venv/dev lint
	OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -q -n 2 --dist worksteal

floors: .venv/dev
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear .venv/floors
	$(BIN)/uv pip install -q -p .venv/floors --resolution lowest-direct -e .
	$(BIN)/uv pip install -q -p .venv/floors -e '.[dev,tensorboard]'
	.venv/floors/bin/pytest -q -n 2 --dist worksteal --ignore tests/datasets

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install -q -c constraints.txt -e '.[dev,tfds,tensorboard]'
	touch $@
