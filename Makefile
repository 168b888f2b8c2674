PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint docs benchmark

demo: .venv/has-wl1lab
	$(BIN)/wl1lab reproduce zhang-fig1 stojnic-fig3 stojnic-fig5 --seeds 30 --out results

test: .venv/has-test
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-docs
	rm -rf build/site docs/api
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site

# adelie asks for an older NumPy than it needs.
benchmark: .venv/has-peers
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps adelie
	$(BIN)/python benchmarks/run.py $(PARTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-wl1lab: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/has-%: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
