# Each target builds .venv as needed. ARGS goes to the command: make test ARGS="-k shards"

PYTHON ?= python3
# Tests mostly wait on workers, so more of them run at once than there are cores.
JOBS ?= 4
BIN := .venv/bin

.PHONY: demo test test-all lint bench chaos soak simulate

demo: .venv/installed-demo
	$(BIN)/python -m workers.demo $(ARGS)

test: MARKERS := not slow
test test-all: .venv/installed-dev
	$(BIN)/python -m tests.harness.programs
	$(BIN)/pytest -n $(JOBS) --dist worksteal -m "$(MARKERS)" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

soak: .venv/installed-dev
	$(BIN)/python -m tests.chaos.soak $(ARGS)

simulate: .venv/installed-dev
	$(BIN)/python -m tests.simulation $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("celeryflow needs Python 3.15 or later. Name one: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/installed-demo: EXTRAS := files
.venv/installed-dev: EXTRAS := files,dev
.venv/installed-demo .venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS)]"
	@touch $@
