PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: demo test test-products test-products-all test-mit test-freeipa quick lint fuzz benchmark lock packages

# The tests start the command a thousand times; each would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

# Builds the example inventory's bundles. Needs only Python, and contacts no host.
demo: .venv/runtime-installed
	@rm -rf demo && mkdir demo && cp inventory.example.yaml demo/inventory.yaml
	@cd demo && XDG_CONFIG_HOME="$$PWD/config" ../$(BIN)/provision build --out bundles
	@echo "Next, to look at what it made:"
	@echo "  $(BIN)/provision keytab show $$(find demo/bundles -name hdfs.keytab | sort | head -n 1)"
	@echo "  (cd demo && XDG_CONFIG_HOME=\$$PWD/config ../$(BIN)/provision status)"
	@echo "and to start on your own cluster:"
	@echo "  $(BIN)/provision init --realm YOUR.REALM --from YOUR_HOST_LIST"

# The test cluster lives in private mount and network namespaces, which takes root.
test: .venv/dev-installed
	$(SUDO) $(BIN)/pytest -n 2 --dist loadfile

# Each product's real daemons on what `apply` wrote: the newest versions, or all.
test-products: .venv/dev-installed
	$(SUDO) $(BIN)/pytest -n 2 --dist loadfile -m "not older" tests/products

test-products-all: .venv/dev-installed
	$(SUDO) $(BIN)/pytest -n 2 --dist loadfile tests/products

# The KDC's tests on MIT Kerberos 1.14, 1.16 and 1.22, which micromamba fetches.
test-mit: .venv/dev-installed
	$(SUDO) $(BIN)/pytest tests/kdc/older_mit.py

# The FreeIPA back end on a real server. The first run builds that from Debian's source, into .lab_cache.
test-freeipa: .venv/dev-installed
	$(SUDO) $(BIN)/pytest tests/freeipa/suite.py

quick: .venv/dev-installed
	$(BIN)/pytest -n 2 -m "not lab"

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make fuzz SECONDS=600 TARGETS="xml pkcs12". Only this needs atheris, so it is not in the lock file.
SECONDS = 60
fuzz: .venv/dev-installed
	$(PIP) atheris
	$(BIN)/python -m tests.fuzz.run $(SECONDS) $(TARGETS)

benchmark: .venv/dev-installed
	$(SUDO) $(BIN)/python -m benchmarks.race 100
	$(SUDO) $(BIN)/python -m benchmarks.scale

lock: .venv/dev-installed
	$(PIP) uv
	$(BIN)/uv pip compile --quiet --no-header --universal --python-version 3.11 --all-extras --group dev \
		pyproject.toml -o requirements.lock

SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

packages:
	@$(SUDO) sh .ci/install-packages

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime-installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(PIP) --constraint requirements.lock --editable .
	@touch $@

.venv/dev-installed: .venv/runtime-installed | packages
	$(PIP) --requirement requirements.lock
	@touch $@
