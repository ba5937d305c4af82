# Every target does its own set-up in .venv, and is quick once that is done.
PYTHON ?= python3
SETUP = $(PYTHON) tools/bootstrap.py
RUN = . .venv/env.sh &&

.PHONY: demo up test lint bench model reference setup setup-train clean

demo: setup
	@$(RUN) if [ -n "$$WAVEHOLD_HAS_ROS" ]; then wavehold up sim duration:=30 $(ARGS); else wavehold demo; fi

up: setup
	@$(RUN) wavehold up $(or $(ARGS),sim)

test:
	@$(SETUP) dev train
	@$(RUN) python -m pytest $(ARGS)

lint:
	@$(SETUP) dev train
	@$(RUN) ruff check . && ruff format --check . && mypy && lint-imports

bench: setup
	@$(RUN) wavehold bench $(ARGS)

model: setup-train
	@$(RUN) wavehold pretrain --settings config/shipped-model.yaml \
		--out src/wavehold/wavehold/models/bluerov2-heavy.safetensors

reference: setup
	@$(RUN) PYTHONPATH="src/wavehold_ros:$$PYTHONPATH" python tools/reference.py > docs/reference.md

setup:
	@$(SETUP)

setup-train:
	@$(SETUP) train

clean:
	rm -rf .venv build install log
