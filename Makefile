# Every target sets up .venv first. `make help` lists them.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt
CURIOBENCH := $(BIN)/curiobench
PEERS := peers navix rliable
TABLES := runs curves metrics episodes plans

.DEFAULT_GOAL := help
.PHONY: help setup reproduce reproduce-vizdoom reproduce-montezuma figures test test-fast lint docs bench \
	baselines bundle archive

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "  make %-22s%s\n", $$1, $$2 }' Makefile
	@echo "The reproduce targets take SEEDS=0-4, STEPS=500k and ARGS='--workers 4'."

setup: .venv/installed ## Install curiobench into .venv

.venv/pyvenv.cfg: .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo 'Needs Python 3.14: install it, or name it with PYTHON=.'; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/bin/uv: .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	@touch $@

.venv/installed: .venv/bin/uv pyproject.toml constraints.txt
	$(INSTALL) --editable '.[mnist]'
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

# RLeXplore pins old libraries that its bonuses do not use, so it is kept apart.
.venv/peers/installed: | .venv/installed-dev
	$(INSTALL) --no-deps --upgrade --target .venv/peers rllte-core==1.0.1 pynvml==11.5.0 termcolor
	@touch $@

# Navix needs JAX, so it has an environment of its own.
.venv/navix/installed: | .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/navix
	$(BIN)/uv pip install --quiet --python .venv/navix/bin/python navix==4.0.0
	@touch $@

# rliable's intervals need arch, which needs pandas 2. They use none of its compiled code.
.venv/rliable/installed: | .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/rliable
	ARCH_NO_BINARY=1 $(BIN)/uv pip install --quiet --no-config --python .venv/rliable/bin/python \
		rliable==1.2.0 'pandas<3'
	@touch $@

reproduce: reproduce-quick ## Train and report the maze and KeyCorridor density series
reproduce-vizdoom: reproduce-vizdoom-density ## The same on ViZDoom
reproduce-montezuma: reproduce-montezuma-rooms ## Rooms found in Montezuma's Revenge

reproduce-%: setup ## Any experiment of `curiobench list experiments`
	@$(CURIOBENCH) run $* $(if $(SEEDS),--seeds '$(SEEDS)') $(if $(STEPS),--steps '$(STEPS)') $(ARGS)
	@$(CURIOBENCH) report results/$*

figures: setup ## Rebuild reports/ and the README's tables from the stored baselines
	$(CURIOBENCH) report --out reports
	$(BIN)/python scripts/update_readme.py

test: .venv/installed-dev ## Run the tests
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

test-fast: ## Run the tests that are not marked slow
	@$(MAKE) --no-print-directory test ARGS="-m 'not slow' $(ARGS)"

lint: .venv/installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed-dev ## Build the searchable manual in build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs
	@echo "Open build/docs/index.html"

bench: $(PEERS:%=.venv/%/installed) ## Measure the tables of docs/performance.md
	PYTHONPATH="$(CURDIR)/.venv/peers" $(BIN)/python benchmarks/performance_tables.py $(ARGS)

baselines: setup ## Store the finished runs of FROM=results/EXPERIMENT in baselines/
	$(CURIOBENCH) promote $(or $(FROM),$(wildcard results/*/)) $(ARGS)

bundle: ## Pack the last commit, stamped, for a machine with no git or network
	@mkdir -p dist
	git archive --prefix curiobench/ --output dist/curiobench.tar.gz HEAD -- . ':!reports'

archive: ## Pack the tables of FROM=results/EXPERIMENT, without checkpoints, to carry back
	@mkdir -p dist
	cd '$(or $(FROM),$(error Give FROM=results/EXPERIMENT))' && \
		tar -czf '$(CURDIR)/dist/$(notdir $(FROM:/=)).tar.gz' $(TABLES)
