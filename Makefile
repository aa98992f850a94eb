PYTHON ?= python3
BIN := .venv/bin
PARTS := $(patsubst %/pyproject.toml,%,core/pyproject.toml $(wildcard plugins/*/pyproject.toml))
PROJECTS := $(PARTS:%=%/pyproject.toml)
SOURCES := $(wildcard $(PARTS:%=%/src))
HAVE_TEST_EXTRA = $(patsubst %/pyproject.toml,%,$(shell grep -l '^test = ' $(PROJECTS)))
# Python compiles a module when it is first imported, and most of these libraries' modules never are.
# So it must be allowed to keep what it compiles, or every process would compile PyTorch anew.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --no-compile --disable-pip-version-check
# One build backend in .venv serves all the parts; pip would install one for each.
BACKEND := $(INSTALL) --quiet 'hatchling>=1.27' editables
# From Python 3.13 on, rlx-control cannot depend on the package that has its models. Before that, this does nothing.
CONTROL_MODELS := $(INSTALL) --quiet --no-deps dm_control
NEWEST_RECIPE = $(shell ls -t runs/*/recipe.yaml 2>/dev/null | head -n 1)

.PHONY: run play install test lint format reference wheels test-packages

# Trains the main recipe. Overrides go in ARGS: make run ARGS="seed=1".
run: install
	$(BIN)/rlx run recipes/bfm_zero.yaml $(ARGS)

# Shows the newest run in a browser, or the shipped G1 if there is none, or another: make play RUN=runs/NAME.
play: install
	$(BIN)/rlx play "$(or $(RUN),$(dir $(NEWEST_RECIPE)),g1)" $(ARGS)

install: .venv/installed

# By default xdist runs the files with the fewest tests last. Several of those are slow, which leaves a worker idle.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy $(SOURCES)

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

reference: .venv/installed-dev
	$(BIN)/python docs/reference/generate.py

wheels: | $(BIN)/python
	rm -f dist/rlx_*.whl
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist $(PARTS:%=./%)

# Installs rlx in each supported way, in clean environments outside the checkout. It takes minutes.
test-packages: .venv/installed-dev
	$(BIN)/pytest --verbose --durations 0 tests/packages/check_installs.py $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rlx needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/installed: $(PROJECTS) | $(BIN)/python
	$(BACKEND)
	$(INSTALL) --no-build-isolation $(PARTS:%=--editable ./%)
	$(CONTROL_MODELS)
	touch $@

# Dependency groups came with pip 25.1.
.venv/installed-dev: pyproject.toml $(PROJECTS) | $(BIN)/python
	$(BACKEND) 'pip>=25.1'
	$(INSTALL) --no-build-isolation --group dev \
		$(foreach part,$(PARTS),--editable './$(part)$(if $(filter $(part),$(HAVE_TEST_EXTRA)),[test])')
	$(CONTROL_MODELS)
	touch .venv/installed $@
