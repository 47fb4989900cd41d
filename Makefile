# Each target sets up what it needs in .venv, starting from the Python that .python-version names.

PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo install test check clean

demo: install
	$(BIN)/canthus demo

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

check: .venv/installed-dev build/typed/canthus
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=build/typed $(BIN)/mypy --strict -p canthus

clean:
	rm -rf .venv build dist canthus.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	$(if $(shell command -v $(PYTHON)),,$(error There is no $(PYTHON); install it, or give PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo 'Installing Canthus and its libraries into .venv. This takes a minute or two.'
	$(BIN)/pip install --quiet --editable '.[web,bridges]'
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed

# The four folders under their import names, for mypy and editors.
build/typed/canthus:
	mkdir -p $@
	for folder in app gallery models stream; do ln -s ../../../$$folder $@/$$folder; done
