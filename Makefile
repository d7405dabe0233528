PYTHON ?= python3
BIN := .venv/bin
TORCH ?= 2.6 2.10 newest
NUMBA ?= 0.63.0 newest
NUMBA_TESTS := tests/engine/cpu tests/engine/ir tests/engine/process
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
# Any change to the engine empties the cache, so these are chosen to compile few kernels but the digests'.
CORE_TESTS := tests/fillox/test_check.py tests/fillox/test_law.py tests/fillox/test_bad_input.py \
    tests/engine/ir tests/engine/generators/test_philox.py \
    $(patsubst %,tests/engine/core/test_%.py,buffer stream) \
    $(patsubst %,tests/engine/cpu/test_%.py,guard_pages instruction_sets lines) \
    $(patsubst %,tests/engine/elementwise/test_%.py,accuracy statistics values) \
    $(patsubst %,tests/engine/structured/test_%.py,orthogonal parts sparse unit_sum)

.PHONY: demo test test-core test-all test-torch test-numba test-architectures lint compare asv verify

demo: .venv/base.stamp
	$(BIN)/python examples/demo.py

test: .venv/test.stamp
	$(PYTEST) -m 'not slow'

test-core: .venv/test-core.stamp
	$(PYTEST) -m 'not slow and not toolkit' -k 'not 7_rounds' $(CORE_TESTS)

test-all: .venv/test.stamp
	$(PYTEST)

test-torch: $(TORCH:%=build/torch-%/stamp)
	for version in $(TORCH); do \
	    build/torch-$$version/bin/python -m pytest -n auto --maxprocesses 4 tests/fillox/torch || exit; \
	done

test-numba: $(NUMBA:%=build/numba-%/stamp)
	for version in $(NUMBA); do \
	    python=build/numba-$$version/bin/python; \
	    $$python -m fillox check && \
	    $$python -m pytest -n auto --maxprocesses 4 -k 'not gpu' $(NUMBA_TESTS) || exit; \
	done

test-architectures: .venv/test.stamp
	$(BIN)/python -m tools.architectures

lint: .venv/test.stamp .venv/lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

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

# conda-forge has a small CPU build of each release, where PyPI's bring gigabytes of CUDA.
build/torch-%/stamp: pyproject.toml
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge \
	    'python<3.14' 'pip>=25.1' 'pytorch=$(subst newest.*,*,$*.*)=cpu_*'
	$(@D)/bin/python -m pip install --quiet --editable . --group test-torch
	touch $@

# Its own Numba, llvmlite and NumPy come first on its path, and the rest is that of .venv.
build/numba-%/stamp: .venv/test.stamp
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet $(subst ==newest,,numba==$*)
	echo "import site; site.addsitedir('$$(echo $(CURDIR)/.venv/lib/*/site-packages)')" \
	    > "$$(echo $(@D)/lib/*/site-packages)/shared.pth"
	touch $@
