"""A package imports only from the packages after it in `LAYERS`."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "cohesa"
LAYERS = [
    *("__main__", "cli", "server", "training", "evaluation", "__init__", "translator", "pipeline"),
    *("backends", "systems", "model", "formats", "corpus", "language", "cohesion", "text", "errors"),
]


def find_imported_layers(path):
    """Imports inside functions count too. A name of the top-level package belongs to `__init__`."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, layer, *_ in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                if package == "cohesa":
                    yield layer if layer in LAYERS else "__init__"


def test_every_package_has_a_layer():
    assert {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")} == set(
        LAYERS
    )


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_lower_layers(layer):
    paths = [*SOURCE.glob(f"{layer}.py"), *SOURCE.glob(f"{layer}/**/*.py")]
    higher = set(LAYERS[: LAYERS.index(layer)])
    assert not {
        (path.name, name) for path in paths for name in higher.intersection(find_imported_layers(path))
    }


def test_the_pipeline_loads_no_torch_and_no_tokenizer():
    code = """
import importlib, pkgutil, sys, cohesa.pipeline
for module in pkgutil.walk_packages(cohesa.pipeline.__path__, "cohesa.pipeline."):
    importlib.import_module(module.name)
print(*sys.modules)
"""
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "cohesa.pipeline.sentence" in modules
    assert not modules & {"torch", "sentencepiece", "tokenizers", "cohesa.model", "cohesa.backends.native"}
