# `make test` lints, type-checks and tests the SDK against a real engine, in two
# environments: the oldest framework releases supported and the newest ones.
#
#   make test-newest TESTS='tests/adk -k state'    some tests, in one environment
#   make refresh                                   pick up new framework releases

include python.mk

ENVS   := $(TOOLS)/envs
ENGINE := $(TOOLS)/bin/forebear
TESTS  ?= tests

oldest := google-adk==2.9.1 'openhands-sdk==1.54.*'
newest := google-adk 'openhands-sdk<2'

# The source runs in place, with the engine built below in place of the wheel's.
export PYTHONPATH := $(CURDIR)/src
export FOREBEAR_ENGINE := $(ENGINE)

.PHONY: test lint typecheck test-oldest test-newest bench-adk engine refresh

test: lint typecheck test-oldest test-newest

lint: $(ENVS)/newest/ready
	$(ENVS)/newest/bin/ruff check --config pyproject.toml $(ROOT)
	$(ENVS)/newest/bin/ruff format --check --config pyproject.toml $(ROOT)

typecheck: $(ENVS)/newest/ready
	$(ENVS)/newest/bin/mypy --strict src

test-oldest test-newest: test-%: $(ENVS)/%/ready engine
	$(ENVS)/$*/bin/pytest $(TESTS)

bench-adk: $(ENVS)/newest/ready engine
	$(ENVS)/newest/bin/python benchmarks/adk.py

engine:
	cd $(ROOT) && CGO_ENABLED=0 go build -o $(ENGINE) ./cmd/forebear

refresh:
	rm -rf $(ENVS)/oldest $(ENVS)/newest

$(ENVS)/%/ready: pyproject.toml requirements-test.txt Makefile | $(UV) $(PYTHON)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) --all-extras -r pyproject.toml -r requirements-test.txt $($*)
	touch $@
