PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/python train.py
	$(BIN)/python evaluate.py

test: .venv/installed .venv-opencv4/installed
	$(BIN)/python -m pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --editable '.[dev]'
	touch $@

# The tests' oracle for Caffe files: OpenCV 5 dropped the importer.
.venv-opencv4/installed:
	$(PYTHON) -m venv .venv-opencv4
	.venv-opencv4/bin/python -m pip install --no-compile 'opencv-python-headless>=4.10,<5'
	touch $@
