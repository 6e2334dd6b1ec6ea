# Many tests start a process, which would compile the package anew each time.
unexport PYTHONDONTWRITEBYTECODE

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint test-cpus test-oldest test-container pins

demo: $(VENV)/.installed
	$(BIN)/credband demo $(ARGS)

test: $(VENV)/.installed-test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

KERNEL_TESTS := tests/jit tests/network/test_density.py tests/predictive/test_prediction.py tests/inference

test-cpus: $(VENV)/.installed-test
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+fma $(BIN)/pytest -n auto $(KERNEL_TESTS)
	NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES= $(BIN)/pytest -n auto $(KERNEL_TESTS)

# Each dependency at the lower bound that pyproject.toml declares, in an environment of its own.
test-oldest:
	$(PYTHON) -m venv --clear $(VENV)-oldest
	sed -nE '/^dependencies/,/^]/s/ *"([a-z-]+).*>=(.*)",/\1==\2/p' pyproject.toml > $(VENV)-oldest/pins
	$(VENV)-oldest/bin/pip install --quiet --constraint $(VENV)-oldest/pins --editable ".[test]"
	$(VENV)-oldest/bin/pytest -n auto $(ARGS)

# ENGINE is docker or buildah; BUILD_ARGS go to its build command. See docs/deployment.md.
test-container:
	$(PYTHON) deploy/try_image.py $(if $(ENGINE),--engine $(ENGINE)) -- $(BUILD_ARGS)

# Run it after adding or upgrading a package in the environment.
pins:
	$(BIN)/python deploy/pin.py > constraints.new
	mv constraints.new constraints.txt

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	@echo "Installing credband into $(VENV). The first time takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --editable ".[$*]"
	@touch $@
