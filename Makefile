PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint .ci/constraints.txt
need = @for name in $(1); do command -v $$name >/dev/null || { echo "Install $(2) first."; exit 1; }; done

.PHONY: demo test lint system-packages test-gpu test-slurm test-wine

demo: $(VENV)/demo.stamp
	$(BIN)/autoft run examples/digits/finetune.py --param_file examples/digits/params.yaml --workers 2

test: $(VENV)/test.stamp system-packages
	$(BIN)/python -m compileall -q autoft strategies evaluators
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

# These three need what CI lacks; see docs/reference/measurements.md.
test-gpu: $(VENV)/test.stamp
	$(BIN)/python -m pytest -q machine_tests/test_gpu.py
	$(BIN)/python -m benchmarks.sharing

test-slurm: $(VENV)/test.stamp
	$(call need,slurmctld slurmd srun ip,slurmctld slurmd slurm-client iproute2)
	unshare --net --mount $(BIN)/python -m pytest -q machine_tests/test_slurm.py

test-wine: $(VENV)/test.stamp $(VENV)/windows/done
	$(call need,wine,wine wine64)
	WINDOWS_PYTHON=$(abspath $(VENV))/windows $(BIN)/python -m pytest -q machine_tests/test_windows.py

# Newer numpy calls a function that Wine 8 lacks.
$(VENV)/windows/done: setup.cfg | $(VENV)/test.stamp
	$(call need,micromamba,micromamba)
	micromamba create -q -y -p $(abspath $(@D)) --platform win-64 -c conda-forge python=3.11
	$(BIN)/python -m pip install --quiet --target $(@D)/Lib/site-packages --only-binary :all: \
		--platform win_amd64 --python-version 3.11 . numpy==1.26.4 scipy==1.11.4
	touch $@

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

# The report's tests need Chromium, those across two hosts iproute2, and those of isolation rsync.
system-packages:
	@if command -v chromium >/dev/null && command -v ip >/dev/null && command -v rsync >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && apt-get install -y -qq chromium iproute2 rsync >/dev/null; \
	else echo "Without chromium, iproute2 and rsync, the tests that need them are skipped."; fi
