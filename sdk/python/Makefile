# `make test` lints, type-checks and tests the SDK against a real engine, on the oldest
# framework releases supported and on the newest ones.
#
#   make test-newest TESTS='tests/core -k http'    some tests, in one environment
#   make test-adk-oldest
#   make bench-adk                                 run benchmarks/adk.py
#   make refresh                                   pick up new framework releases

include python.mk

ENVS   := $(TOOLS)/envs
ENGINE := $(TOOLS)/bin/forebear

# ADK has environments of its own, since its dependencies conflict with those of openhands-tools.
ENVIRONMENTS := oldest newest adk-oldest adk-newest

others     := --extra openhands --extra langchain
adk        := --extra adk 'google-adk[db,mcp]' 'sqlalchemy[asyncio]' jinja2
oldest     := $(others) 'openhands-sdk==1.54.*' 'openhands-tools==1.54.*' 'langchain==1.2.*'
newest     := $(others) 'openhands-tools<2'
adk-oldest := $(adk) google-adk==2.9.1
adk-newest := $(adk)

# The wheel is installed into an environment of its own, so one run of its test is enough.
test-oldest: TESTS ?= tests --ignore tests/adk --ignore tests/test_wheel.py
test-newest: TESTS ?= tests --ignore tests/adk
test-adk-oldest: TESTS ?= tests/adk
test-adk-newest: TESTS ?= tests/adk tests/core --ignore tests/core/test_instrument.py

# This suite covers Python 3.15. The others use .python-version, since OpenHands does not install on 3.15.
$(ENVS)/adk-newest/ready: PYTHON := $(TOOLS)/python3.15
$(ENVS)/adk-newest/ready: | $(TOOLS)/python3.15

# The source runs in place, with the engine built below in place of the wheel's.
export PYTHONPATH := $(CURDIR)/src
export FOREBEAR_ENGINE := $(ENGINE)

SUITES := $(addprefix test-,$(ENVIRONMENTS))

.PHONY: test lint typecheck $(SUITES) bench-adk engine refresh
.PRECIOUS: $(ENVS)/%/ready

test: lint typecheck $(SUITES)

lint: $(ENVS)/newest/ready
	$(ENVS)/newest/bin/ruff check --config pyproject.toml $(ROOT)
	$(ENVS)/newest/bin/ruff format --check --config pyproject.toml --config 'format.exclude = ["*.md"]' $(ROOT)

typecheck: $(ENVS)/newest/ready $(ENVS)/adk-newest/ready
	$(ENVS)/newest/bin/mypy --strict --exclude src/forebear/adk/ src
	$(ENVS)/adk-newest/bin/mypy --strict --cache-dir .mypy_cache/adk src/forebear/adk

$(SUITES): test-%: $(ENVS)/%/ready engine
	$(ENVS)/$*/bin/pytest $(TESTS)

bench-adk: $(ENVS)/adk-newest/ready engine
	$(ENVS)/adk-newest/bin/python benchmarks/adk.py

bench-%: $(ENVS)/newest/ready engine
	$(ENVS)/newest/bin/python benchmarks/$*.py

engine:
	cd $(ROOT) && CGO_ENABLED=0 go build -o $(ENGINE) ./cmd/forebear

refresh:
	rm -rf $(addprefix $(ENVS)/,$(ENVIRONMENTS))

$(ENVS)/%/ready: pyproject.toml requirements-test.txt Makefile | $(UV) $(PYTHON)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) -r pyproject.toml -r requirements-test.txt $($*)
	touch $@
