# `make` lists the targets. Each one installs what it needs into $(VENV) first.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=

BIN := $(VENV)/bin
WITH_JAVA := sh scripts/with-java.sh
EXAMPLE := examples/weather.csv
DEMO := out/demo

.DEFAULT_GOAL := help
.PHONY: help demo test test-slow lint dist bench bench-accuracy bench-scale bench-commands

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-15s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.base ## Train and score an example on Spark; print the tree and its accuracy
	$(WITH_JAVA) $(BIN)/id3spark train --input $(EXAMPLE) --model $(DEMO)/model --overwrite
	$(WITH_JAVA) $(BIN)/id3spark score --input $(EXAMPLE) --model $(DEMO)/model \
		--output $(DEMO)/scored --overwrite
	$(BIN)/id3spark show --model $(DEMO)/model
	@printf '\nOn the rows that it learned from:\n'
	$(BIN)/id3spark evaluate --input $(EXAMPLE) --model $(DEMO)/model --engine local

test: $(VENV)/.dev ## Run the quick tests
	$(WITH_JAVA) $(BIN)/pytest -m "not slow" $(PYTEST_ARGS)

test-slow: $(VENV)/.dev ## Run the fault, cluster and install tests, and the Spark tests on Connect
	$(WITH_JAVA) $(BIN)/pytest -m slow $(PYTEST_ARGS)
	$(WITH_JAVA) $(BIN)/pytest -m "spark and not slow" --connect $(PYTEST_ARGS)

lint: $(VENV)/.dev ## Check style, formatting, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

dist: $(VENV)/.dev ## Build the wheel, and the jobs and settings for spark-submit, in dist/
	rm -rf dist
	$(BIN)/python -m build --outdir dist
	cp dist/id3spark-*.whl dist/id3spark.zip
	cp -R conf dist/
	cp jobs/*.py dist/

bench: $(VENV)/.bench ## Time training and scoring beside other tree learners
	$(WITH_JAVA) $(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.shapley

bench-accuracy: $(VENV)/.bench ## Compare accuracy on the public data sets
	$(WITH_JAVA) $(BIN)/python -m benchmarks.accuracy

bench-scale: $(VENV)/.bench ## Measure how time and memory grow with the table
	$(WITH_JAVA) $(BIN)/python -m benchmarks.scale

bench-commands: $(VENV)/.bench ## Time every command on CSV files of three sizes, on each engine
	$(BIN)/python -m benchmarks.commands
	$(WITH_JAVA) $(BIN)/python -m benchmarks.commands --engine spark

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || \
		{ echo "id3spark needs Python 3.15 or newer. Name one: make PYTHON=python3.15 $(MAKECMDGOALS)" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@ $(VENV)/.base

# An install compiles the kernels, and the benchmarks time the package as it is installed.
$(VENV)/.bench: $(wildcard id3spark/core/kernels/*.py)
