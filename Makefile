PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: demo test lint bench clean

demo: $(VENV)/built
	$(BIN)/streamcore demo

test: $(VENV)/built $(VENV)/has-test
	$(BIN)/pytest

lint: $(VENV)/built $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(abspath $(BIN)):$$PATH" cython-lint src
	$(BIN)/mypy

bench: $(VENV)/built $(VENV)/has-test $(VENV)/has-peers
	$(BIN)/python -m bench $(CASES)

clean:
	rm -rf $(VENV) build streamcore-demo *.egg-info
	find src -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(VENV)/installed: $(VENV)/has-build
	@echo "Compiling the kernels, which takes a few minutes."
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch $@ $(VENV)/built

# After an edit. From the second time on, only the kernels that changed are compiled.
$(VENV)/built: $(KERNELS) setup.py | $(VENV)/installed
	test -z "$$(find $^ -newer $@)" || $(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

.PRECIOUS: $(VENV)/has-%
