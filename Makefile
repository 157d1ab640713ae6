# Needs Python 3.11 or newer. Each target installs what it needs into .venv.
VENV := .venv
# On Windows, run make from a POSIX shell such as Git Bash.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := $(VENV)/Scripts
PIP := $(BIN)/pip.exe
else
PYTHON ?= python3
BIN := $(VENV)/bin
PIP := $(BIN)/pip
endif
PDF := build/expfam.pdf
PACKAGE := generated/expfam/__init__.py
# xdist's own count is the machine's, also where this process may use only a few of its cores.
CORES = $$($(BIN)/python -c 'from expfam_runtime.parallel import blocks; print(blocks.thread_count())')

.PHONY: all generate pdf study deck docs test check bench bench-short clean
# The steps share one environment, and each uses every core already.
.NOTPARALLEL:

# Installing the extra first spares a second run of pip.
all: $(VENV)/has-pdf generate pdf

generate: $(VENV)/has-core
	$(BIN)/expfam generate -o generated

# With pdflatex where it works, and otherwise Typst. To choose: make pdf ENGINE=typst
pdf: $(VENV)/has-pdf
	$(BIN)/expfam pdf -o $(PDF) $(if $(ENGINE),--engine $(ENGINE))

# The same booklet without the verdicts and the errata.
study: $(VENV)/has-pdf
	$(BIN)/expfam pdf --study -o build/expfam-study.pdf $(if $(ENGINE),--engine $(ENGINE))

deck: $(VENV)/has-anki
	$(BIN)/expfam deck -o build/expfam.apkg

# Open build/site/index.html. A broken link, or any other warning, fails the build.
docs: $(VENV)/has-docs $(PACKAGE)
	rm -rf build/pages build/site
	mkdir -p build/pages
	$(BIN)/sphinx-build -q -W -c docs/site -d build/pages/.doctrees build/pages build/site

# For example: make test ARGS="tests/runtime -x"
# The tests start many Pythons, which would each compile our source if they may not keep bytecode.
test: $(VENV)/has-dev $(PACKAGE)
	$(BIN)/python -m compileall -q generator runtime generated
	$(BIN)/python -m pytest -n $(CORES) --dist worksteal $(ARGS)

check: $(VENV)/has-dev $(PACKAGE)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# For example: make bench ARGS="--quick --suite fit --family Gamma"
bench: $(VENV)/has-bench $(PACKAGE)
	$(BIN)/python -m benchmarks $(ARGS)

COMMON = Beta Binomial Dirichlet Exponential Gamma MultivariateNormal Normal Poisson
bench-short: ARGS = $(addprefix --suite ,formulas fit pairwise startup) $(addprefix --family ,$(COMMON))
bench-short: bench

clean:
	rm -rf $(VENV) build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -type d -prune -exec rm -rf {} +

# Only when it is absent: the tests compare the committed files with fresh ones.
$(PACKAGE): | $(VENV)/has-core
	$(BIN)/expfam generate -o generated

$(PIP):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "expfam needs Python 3.11 or newer; name it, as in: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv $(VENV)

INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

$(VENV)/has-core: pyproject.toml constraints.txt | $(PIP)
	$(INSTALL) .
	@touch $@

$(addprefix $(VENV)/has-,pdf anki docs dev bench): $(VENV)/has-%: pyproject.toml constraints.txt | $(PIP)
	$(INSTALL) '.[$*]' $(if $(filter dev,$*),-c constraints-dev.txt)
	@touch $@ $(VENV)/has-core

$(VENV)/has-dev: constraints-dev.txt
