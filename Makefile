PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# With no bytecode, each command of each test would compile lackpy again.
PYTEST = env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest --dist worksteal

.PHONY: demo install test test-all lint bench soak lock

demo: install
	$(BIN)/lackpy delegate "how many bugs are open?" --kit search_issues,list_issues

install: $(VENV)/.installed

# The quick tier: nothing that needs a model, an outside program or outside data.
test: $(VENV)/.installed-dev
	$(PYTEST) -n auto --quick $(ARGS)

# A model takes every core by itself. The last line runs commands through the daemon.
test-all: $(VENV)/.installed-dev
	$(PYTEST) -n auto -m "not model" $(ARGS)
	$(PYTEST) -m model $(ARGS)
	$(PYTEST) -n auto -m "not model" --daemon $(ARGS) \
		$(foreach name,call cli command global_options plans profiles,tests/test_$(name).py)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# LARGE is the path of Stripe's OpenAPI document, for the rows that need one.
bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/commands.py $(if $(LARGE),--large $(LARGE) GetAccount)
	$(BIN)/python benchmarks/serve.py $(if $(LARGE),--large $(LARGE))
	$(BIN)/python benchmarks/reads.py
	$(BIN)/python benchmarks/large_reply.py

soak: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/soak.py
	$(BIN)/python benchmarks/access_soak.py
	$(BIN)/python benchmarks/daemon_soak.py

lock:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--extra dev pyproject.toml --output-file requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable ".[dev]"
	touch $@ $(VENV)/.installed
