PYTHON ?= python3
BIN := .venv/bin

.PHONY: help setup demo test test-all lint bench
.DEFAULT_GOAL := help

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/  make \1\t\2/p' $(MAKEFILE_LIST) | expand -t 20

# One stamp for each extra of pyproject.toml; `base` is the package alone.
.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.$(if $(filter base,$*),,[$*])'
	@touch $@

setup: .venv/installed-base ## Create .venv with medlexis installed

demo: setup ## Build a small three-language release, offline
	@$(BIN)/medlexis demo --out build/demo

test: .venv/installed-dev ## Run the tests
	$(BIN)/pytest --quiet --ignore tests/heavy

test-all: test .venv/installed-heavy ## Also load our files in the heavy programs that use them
	$(BIN)/pytest --quiet tests/heavy

lint: .venv/installed-dev ## Check style, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev ## Time training beside fastText and gensim; BENCH=NAME runs another benchmark
	$(BIN)/python -m benchmarks.$(or $(BENCH),embeddings)
