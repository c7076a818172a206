PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint soak bench

demo: $(VENV)/.with-nothing
	@$(BIN)/logitd demo

test: $(VENV)/.with-test
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

soak: $(VENV)/.with-test
	$(BIN)/pytest -m soak

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks.speed $(BENCH)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that the demo does not install the test tools.
$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(subst [nothing],,[$*])"
	@touch $@
