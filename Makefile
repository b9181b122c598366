PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint .ci/constraints.txt

.PHONY: demo test lint system-packages

demo: $(VENV)/demo.stamp
	$(BIN)/autoft run examples/digits/finetune.py --param_file examples/digits/params.yaml --workers 2

test: $(VENV)/test.stamp system-packages
	$(BIN)/python -m compileall -q autoft strategies evaluators
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/test.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict

$(VENV)/demo.stamp: setup.cfg .ci/constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable '.[torch]' huggingface_hub scikit-learn
	touch $@

$(VENV)/test.stamp: $(VENV)/demo.stamp .ci/requirements.txt
	$(INSTALL) --editable '.[mpi,tensorboard,torch]' --requirement .ci/requirements.txt
	touch $@

# The report's tests need Chromium, and those across two hosts need iproute2.
system-packages:
	@if command -v chromium >/dev/null && command -v ip >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && apt-get install -y -qq chromium iproute2 >/dev/null; \
	else echo "Without chromium and iproute2, the tests that need them are skipped."; fi
