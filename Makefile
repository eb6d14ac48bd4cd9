PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
QUICK := tests/unit $(addprefix tests/integration/, test_layers.py test_documented_names.py test_plugins.py \
	auditing/test_examples.py auditing/test_reports.py cli/test_apply_labels.py interop/test_importing.py)

.PHONY: run test quick lint bench gpu

run: .venv/.run
	$(BIN)/python -m vizaug $(if $(DATA),"$$DATA") $(ARGS)

test: .venv/.dev
	$(PYTEST)

quick: .venv/.dev
	$(PYTEST) -m "not slow" $(QUICK)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

gpu: .venv/.dev
	$(BIN)/python -m tools.gpu

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/.dev: requirements.txt requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@ .venv/.run

# TorchIO brings 250 MB of SimpleITK, which the tests do not need.
.venv/.bench: .venv/.dev
	$(BIN)/python -m pip install 'torchio>=1.2,<2'
	touch $@
