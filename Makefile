PYTHON ?= python3
BIN := .venv/bin
DETECTOR := .venv-detector/bin

.PHONY: install demo test test-detector lint schemas

install: .venv/installed

# Ultralytics' loader is tested without its own dependencies, whose OpenCV would replace ours.
.venv/installed: setup.cfg constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps ultralytics
	touch $@

.venv-detector/installed: .venv/installed
	$(BIN)/rsar detector install .venv-detector --cpu
	$(DETECTOR)/python -m pip install --quiet pytest hypothesis
	touch $@

demo: install
	$(BIN)/rsar demo -w demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

test-detector: .venv-detector/installed
	$(DETECTOR)/python -m pytest tests/labelling/detector

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: install
	$(BIN)/python -m schemas.generate
