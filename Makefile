PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Two levels down, or that Python would take the pyvenv.cfg above it for its own.
WINDOWS := $(VENV)/windows/python
INSTALL := $(BIN)/python -m pip install --quiet --constraint .ci/constraints.txt
DEMO_PACKAGES := huggingface_hub scikit-learn
need = @for name in $(1); do command -v $$name >/dev/null || { echo "Install $(2) first."; exit 1; }; done

.PHONY: demo test test-setup test-installed lint system-packages test-gpu test-slurm test-wine

demo: $(VENV)/demo.stamp
	$(BIN)/autoft run examples/digits/finetune.py --param_file examples/digits/params.yaml --workers 2

test: test-setup
	$(BIN)/python -m compileall -q autoft strategies evaluators benchmarks
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

test-setup: system-packages $(VENV)/compiled.stamp

# After lint, which must not see the copy of the source that a build makes for a moment.
test-installed: lint
	bash .ci/installed

# These three need what CI lacks; see docs/reference/measurements.md.
test-gpu: $(VENV)/compiled.stamp
	$(BIN)/python -m pytest -q machine_tests/test_gpu.py
	$(BIN)/python -m benchmarks.sharing

test-slurm: $(VENV)/compiled.stamp
	$(call need,slurmctld slurmd srun ip,slurmctld slurmd slurm-client iproute2)
	unshare --net --mount $(BIN)/python -m pytest -q machine_tests/test_slurm.py

test-wine: $(VENV)/test.stamp $(WINDOWS)/done
	$(call need,wine,wine wine64)
	WINDOWS_PYTHON=$(abspath $(WINDOWS)) $(BIN)/python -m pytest -q machine_tests/test_windows.py

# Newer numpy calls a function that Wine 8 lacks.
$(WINDOWS)/done: setup.cfg | $(VENV)/test.stamp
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
	$(INSTALL) --editable '.[torch]' $(DEMO_PACKAGES)
	touch $@

$(VENV)/test.stamp: setup.cfg .ci/constraints.txt .ci/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --no-compile --editable '.[mpi,tensorboard,torch]' $(DEMO_PACKAGES) \
		--requirement .ci/requirements.txt
	touch $@

# pip would compile on one core, and also what is never imported. As with pip, an error is
# ignored: a few packages hold files for a newer Python.
$(VENV)/compiled.stamp: $(VENV)/test.stamp
	$(BIN)/python -m compileall -qq -j0 -x '/tests/|/plotly/graph_objs/|/modular_' $(VENV)/lib || true
	touch $@

# The report's tests need Chromium, those across two hosts iproute2, and those of isolation rsync.
system-packages:
	@if command -v chromium >/dev/null && command -v ip >/dev/null && command -v rsync >/dev/null; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && apt-get install -y -qq chromium iproute2 rsync >/dev/null; \
	else echo "Without chromium, iproute2 and rsync, the tests that need them are skipped."; fi
