PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint compare asv verify

demo: .venv/base.stamp
	$(BIN)/python examples/demo.py

test: .venv/test.stamp
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/test.stamp .venv/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

compare: .venv/test.stamp .venv/bench.stamp
	$(BIN)/python -m asv_bench.compare

asv: .venv/test.stamp .venv/bench.stamp
	cd asv_bench && ../$(BIN)/asv machine --yes && ../$(BIN)/asv run $(ASV)

verify: .venv/test.stamp
	$(BIN)/python -m tools.verify

.venv/base.stamp: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --quiet --editable .
	touch $@

.venv/%.stamp: .venv/base.stamp
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
