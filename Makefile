PYTHON ?= python3
BIN := .venv/bin
DEMO := runs/demo
BEST := $(DEMO)/train/weights/best.pt
IN_DEMO := project=$(DEMO) exist_ok=True

.PHONY: venv test lint demo bench gpu-check

venv: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[backbones,bench,dev,geo,ncnn,openvino]'
	touch $@

test: venv
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: venv
	$(BIN)/rstyolo train data=shapes.yaml path=$(DEMO)/shapes imgsz=128 heading=True time=0.05 $(IN_DEMO)
	$(BIN)/rstyolo export model=$(BEST) imgsz=128
	$(BIN)/rstyolo predict model=$(BEST:.pt=.onnx) source='$(DEMO)/shapes/images/val/val000*.jpg' $(IN_DEMO)
	$(BIN)/rstyolo val model=$(BEST) $(IN_DEMO)
	@echo "Look at $(DEMO)/val/val_batch0_pred.jpg, $(DEMO)/predict/val0000.jpg and $(DEMO)/train/results.png"

# With DATA=<the folder of the datasets>, whatever has no stored result is measured; without, the stored ones are printed.
bench: venv
	for name in accuracy second_stage starts ablations speed; do $(BIN)/python -m benchmarks.$$name $(if $(DATA),--data $(DATA)) || exit; done

# Installs nothing: it takes .venv if there is one, and otherwise the Python at hand. device=cpu tries it without a GPU.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu_check $(if $(device),--device $(device))
