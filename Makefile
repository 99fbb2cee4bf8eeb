PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark shipped comparison reproduce

demo: .venv/.runtime
	@echo "English:";         cat examples/workshop.txt
	@echo; echo "Sentence by sentence (--context 0):"; $(BIN)/cohesa translate examples/workshop.txt --to de --context 0
	@echo; echo "With context:"; $(BIN)/cohesa translate examples/workshop.txt --to de

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.dev
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/quality.py

shipped: .venv/.dev
	$(BIN)/python recipes/shipped/generate.py build/corpora
	for name in base-de base-fr small-de small-fr; do \
		$(BIN)/cohesa train recipes/shipped/$$name.toml --out build/$$name && \
		cp build/$$name/cohesa.json build/$$name/weights.safetensors src/cohesa/shipped/$$name/ || exit; \
	done

SYSTEMS := sentence concat cache han-encoder han-decoder han-joint doct cadec mht \
	codonmt codonmt-no-masking codonmt-no-focusing codonmt-no-mixing
DATA := ../shared/data

comparison: .venv/.dev
	$(BIN)/python recipes/shipped/generate.py build/corpora
	$(BIN)/cohesa compare $(SYSTEMS:%=recipes/comparison/%.toml) --out build/comparison --align \
		--corpus $(DATA)/corpora/ted-maruf.en-de/test.tsv.gz --size 600 \
		--contrastive $(DATA)/contrastive/contrapro-dev.en-de --items 1000

SIZE := h100

reproduce: .venv/.dev
	$(BIN)/python recipes/reproduce/run.py $(SIZE) --data $(DATA) --out build/reproduce-$(SIZE)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[dev]"
	@touch $@
