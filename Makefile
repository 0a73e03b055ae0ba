PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready
# The shipped configs whose results `make reference` writes again.
RUNS ?= $(notdir $(wildcard results/reference/*))

.PHONY: tables table3 test lint reference

tables: $(READY)
	@$(BIN)/sslm run configs/table1.yaml
	@$(BIN)/sslm run configs/table2.yaml

table3: $(READY)
	@$(BIN)/sslm run configs/table3.yaml
	@$(BIN)/sslm compare results/table3 results/reference/table3

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Each run finishes elsewhere first, so that an interrupted refresh loses no reference.
reference: $(READY)
	set -e; for run in $(RUNS); do \
		$(BIN)/sslm run configs/$$run.yaml --out results/.refresh/$$run; \
		mkdir -p results/reference/$$run; \
		cp results/.refresh/$$run/*.csv results/.refresh/$$run/*.json results/.refresh/$$run/*.yaml results/reference/$$run; \
	done
	rm -r results/.refresh

$(READY): pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	@touch $@
