# Gives a Makefile uv, and the Python of .python-version, on a machine that has only some python3.
#
#   include path/to/python.mk
#   $(TOOLS)/envs/mine: | $(UV) $(PYTHON)
#   	$(UV) venv --python $(PYTHON) $@

ROOT   := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)
TOOLS  := $(ROOT)/.tools
UV     := $(TOOLS)/uv/bin/uv
PYTHON := $(TOOLS)/python$(shell cat $(ROOT)/.python-version)

export UV_PYTHON_DOWNLOADS := never

# The including file's first target stays its default.
PYTHON_MK_GOAL := $(.DEFAULT_GOAL)

$(UV):
	python3 -m venv $(TOOLS)/uv
	$(TOOLS)/uv/bin/pip install --quiet uv

# Each candidate is run, since a pyenv shim is on PATH even when its version is not selected.
.PRECIOUS: $(TOOLS)/python%
$(TOOLS)/python%:
	@mkdir -p $(TOOLS)
	@for python in python$* "$$(pyenv root 2>/dev/null)"/versions/$**/bin/python$*; do \
	  found=$$("$$python" -c 'import sys; print(sys.executable)' 2>/dev/null) && exec ln -sf "$$found" $@; \
	done; \
	command -v micromamba >/dev/null || { echo "Python $* is needed: put python$* on PATH, or install pyenv or micromamba" >&2; exit 1; }; \
	micromamba create --quiet --yes --prefix $(TOOLS)/conda$* --channel conda-forge python=$* && \
	ln -sf $(TOOLS)/conda$*/bin/python$* $@

.DEFAULT_GOAL := $(PYTHON_MK_GOAL)
