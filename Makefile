PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
CHECKED := PYTHON=$(abspath $(BIN))/python fuzz/checked
FUZZ_SECONDS ?= 60

.PHONY: demo test lint bench gate record test-checked fuzz clean

demo: $(VENV)/built
	$(BIN)/streamcore demo

test: $(VENV)/built $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/built $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" cython-lint src
	$(BIN)/mypy

bench: $(VENV)/built $(VENV)/has-test $(VENV)/has-peers
	$(BIN)/python -m bench $(CASES)

gate: $(VENV)/built $(VENV)/has-test
	$(BIN)/python -m bench.gate

record: $(VENV)/built $(VENV)/has-test
	$(BIN)/python -m bench.gate --record

# A sanitizer ends the process at once, so its report must not be held by pytest's capture.
test-checked: $(VENV)/installed $(VENV)/has-test $(VENV)/has-fuzz
	$(CHECKED) -m pytest --numprocesses auto --maxprocesses 4 --capture=sys $(TEST_OPTIONS)

fuzz: $(VENV)/installed $(VENV)/has-fuzz
	$(CHECKED) -m fuzz --seconds $(FUZZ_SECONDS) $(TARGETS)

clean:
	rm -rf $(VENV) build streamcore-demo *.egg-info
	find src -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

# pip would compile in a folder that it then deletes, so the next rule compiles instead.
$(VENV)/installed: $(VENV)/has-build
	STREAMCORE_SKIP_KERNELS=1 $(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@

$(VENV)/built: $(KERNELS) setup.py | $(VENV)/installed
	@echo "Compiling the kernels that changed. The first time takes a few minutes."
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

.PRECIOUS: $(VENV)/has-%
