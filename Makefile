PYTHON ?= python3
SEED ?= 1
FAULTS ?= 20
CLUSTER_FAULTS ?= 20
JOBS ?= 4
DATA ?= $(or $(FIFG_REFERENCE_DIR),.)/data
OUT ?= paper
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
PIP := PYTHONWARNINGS=ignore "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# The tests start fifg hundreds of times, and it would compile its source each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-slow test-bounds chaos soak bench paper lint format kafka clean

demo: $(VENV)/.installed  ## Run the pipeline on a synthetic feed, with no broker
	@"$(BIN)/fifg" demo

install: $(VENV)/.installed  ## Install fifg into .venv

test: $(VENV)/.dev-installed  ## Run all but the slow tests, in JOBS processes; ARGS goes to pytest
	"$(BIN)/pytest" -m "not slow" --numprocesses $(JOBS) --dist loadgroup $(ARGS)

test-slow: $(VENV)/.dev-installed  ## Run the tests that take long by their nature, one at a time
	"$(BIN)/pytest" -m slow $(ARGS)

test-bounds: $(VENV)/.dev-installed  ## Run the core's tests with every array index checked
	NUMBA_BOUNDSCHECK=1 "$(BIN)/pytest" --numprocesses 2 $(addprefix tests/,granulation matching mining analysis parsing readers records store questions) $(ARGS)

chaos: $(VENV)/.dev-installed  ## The long chaos runs; SEED, FAULTS and CLUSTER_FAULTS change them
	"$(BIN)/pytest" tests/service/test_chaos.py --chaos-faults $(FAULTS) --cluster-faults $(CLUSTER_FAULTS) \
		--chaos-seed $(SEED) $(ARGS)

soak: $(VENV)/.dev-installed  ## Ten million baskets through the service, watching the granulator's memory
	"$(BIN)/pytest" tests/service/test_soak.py --soak-baskets 10000000

bench: $(VENV)/.bench-installed  ## Measure against the peers; PARTS chooses some
	@"$(BIN)/python" -m benchmarks $(PARTS)

paper: $(VENV)/.dev-installed  ## The paper's experiments on the FIMI files in DATA, written to OUT
	@"$(BIN)/python" -m benchmarks.paper "$(DATA)" "$(OUT)"

# mypy follows the mapping of consumers/ and producers/ only in an installed copy, which also shows that it is whole.
lint: $(VENV)/.dev-installed  ## Check style and types
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	rm -rf build .cache/installed
	$(PIP) --no-deps --target .cache/installed .
	cd .cache/installed && "$(BIN)/mypy" --strict --config-file ../../pyproject.toml --cache-dir ../mypy -p fifg_stream

format: $(VENV)/.dev-installed  ## Format the code
	"$(BIN)/ruff" check --fix-only .
	"$(BIN)/ruff" format .

kafka: $(VENV)/.installed  ## Run Apache Kafka on 127.0.0.1:9092 in the foreground; needs Java 17 and Maven
	@exec "$(BIN)/python" tests/support/broker.py

clean:  ## Remove the environment, the local broker's data and all caches
	rm -rf $(VENV) .cache build *.egg-info

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or later is needed: set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	@touch $@

$(VENV)/.dev-installed: $(VENV)/.installed
	$(PIP) --editable '.[dev,registry]'
	@touch $@

$(VENV)/.bench-installed: $(VENV)/.dev-installed
	$(PIP) --editable '.[bench]'
	@touch $@
