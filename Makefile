# Every target does its own set-up in .venv, and is quick once that is done.
PYTHON ?= python3
SETUP = $(PYTHON) tools/bootstrap.py
RUN = . .venv/env.sh &&
GAZEBO = $(or $(WAVEHOLD_GAZEBO),.gazebo)
GAZEBO_PACKAGES = python=3.11 gz-sim=10.1.0 gz-sim-python=10.1.0 gz-math-python=9.0.0 sdformat-python=16.0.1 \
	libgz-physics=9.1.0 dartsim-cpp=6.16.7

.PHONY: demo up test lint bench model reference gazebo setup clean

demo: setup
	@$(RUN) if [ -n "$$WAVEHOLD_HAS_ROS" ]; then wavehold up sim duration:=30 $(ARGS); else wavehold demo; fi

up: setup
	@$(RUN) wavehold up $(or $(ARGS),sim)

test:
	@$(SETUP) dev train cluster gym netcdf
	@$(RUN) python -m pytest $(or $(ARGS),--numprocesses auto --maxprocesses 8)

lint:
	@$(SETUP) dev train cluster gym netcdf
	@$(RUN) ruff check . && ruff format --check . && mypy && lint-imports

bench: setup
	@$(RUN) wavehold bench $(ARGS)

model: setup-train
	@$(RUN) wavehold pretrain --kind self-tuning --out src/wavehold/wavehold/models/self-tuning.safetensors
	@$(RUN) wavehold pretrain --settings config/shipped-model.yaml \
		--out src/wavehold/wavehold/models/bluerov2-heavy.safetensors
	@$(RUN) for kind in paper surrogate; do wavehold pretrain --kind $$kind \
		--out src/wavehold/wavehold/models/bluerov2-heavy-$$kind.safetensors || exit; done

reference: setup
	@$(RUN) PYTHONPATH="src/wavehold_ros:$$PYTHONPATH" python tools/reference.py > docs/reference.md

# Its own environment, since Gazebo's bindings fix the Python version.
gazebo:
	@command -v micromamba > /dev/null || { \
		echo "make gazebo needs micromamba, the conda-forge installer, on the PATH" >&2; exit 1; }
	micromamba $(if $(wildcard $(GAZEBO)/conda-meta),install,create) --yes --quiet \
		--prefix "$(abspath $(GAZEBO))" --override-channels --channel conda-forge $(GAZEBO_PACKAGES)

setup:
	@$(SETUP)

setup-%:
	@$(SETUP) $*

clean:
	rm -rf .venv build install log
