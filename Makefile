PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE

.PHONY: gpu-benchmark.tar.gz run lint test test-all test-quick test-lowest baseline preset experiments benchmark python

run: .venv/installed
	$(BIN)/atari-saliency run

lint: .venv/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint
	@command -v chromium >/dev/null || command -v google-chrome >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/pytest -q -n 2 --dist loadgroup -m 'not long'

test-all: test
	$(BIN)/pytest -q -n 2 -m long

test-quick: lint
	$(BIN)/pytest -q -n 2 --dist loadgroup -m 'not slow'

# The quick tests, with each dependency at the lowest version that pyproject.toml allows. That needs Python 3.11 or 3.12.
test-lowest: | python
	$(PYTHON) -m venv --clear .venv-lowest
	sed -n 's/^    "\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet --no-compile --requirement .venv-lowest/lowest.txt \
	  --editable '.[onnx,sb3,box2d,minigrid,datasets,pettingzoo]' torch==2.13.0 captum playwright pytest-timeout pytest-xdist ray
	PATH="$(CURDIR)/.venv-lowest/bin:$$PATH" pytest -q -n 2 --dist loadgroup -m 'not slow'

# The committed params.yaml is made from the preset, and dvc.lock and the metrics from that.
baseline: .venv/installed
	cp presets/quick.yaml params.yaml
	$(BIN)/atari-saliency run

preset: .venv/installed
	@$(BIN)/atari-saliency preset "$(or $(P),$(error Name a preset, as in `make preset P=full`))"

experiments: .venv/installed
	@$(BIN)/dvc exp show --only-changed --md --drop 'Created|params\.yaml$$|(atari_saliency|data|docs|models|stages)/'

# The files that `python -m benchmarks --device cuda` needs, in under 64 MB.
gpu-benchmark.tar.gz:
	git archive --output $@ HEAD atari_saliency benchmarks $$(git ls-files 'models/pretrained/[iv]*_ms_pacman/*') models/assessments

benchmark: .venv/test-installed
	$(BIN)/python -m benchmarks $(ARGS)

python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' || { \
	  echo 'error: $(PYTHON) is not Python 3.11 to 3.14; name one that is, as in `make PYTHON=python3.12`' >&2; exit 1; }

# A current pip installs in two thirds of the time that an old one takes.
# A run imports a small part of what is installed, so only that is compiled, on first use.
.venv/installed: requirements.txt pyproject.toml | python
	test -x $(BIN)/pip || $(PYTHON) -m venv --upgrade-deps .venv
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements.txt --editable .
	@touch $@

.venv/test-installed: requirements.txt pyproject.toml | python
	test -x $(BIN)/pip || $(PYTHON) -m venv --upgrade-deps .venv
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements.txt --editable '.[test]'
	@touch .venv/installed $@
