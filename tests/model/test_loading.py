import json
import pickle
import shutil

import pytest
import tiny
import torch
from safetensors.torch import save_file

from cohesa import CohesaError, Translator
from cohesa.systems.model import SHIPPED, load_model, resolve_model_name


@pytest.mark.parametrize("family", ["t5", "marian", "nllb", "m2m100"])
def test_corrupt_files_give_one_line_errors(checkpoint, tmp_path, family):
    directory = shutil.copytree(checkpoint(family), tmp_path / "model")
    unused_files = {"generation_config.json", "added_tokens.json", "special_tokens_map.json"}
    unused_files |= {"sentencepiece.bpe.model"} if family == "nllb" else set()
    for path in (path for path in directory.iterdir() if path.name not in unused_files):
        original = path.read_bytes()
        for damaged in (b"", original[: len(original) // 2 + 1], b"[]"):
            path.write_bytes(damaged)
            with pytest.raises(CohesaError, match=r"^The model .* is damaged: [^\n]*$"):
                load_model(str(directory))
        path.write_bytes(original)


@pytest.mark.parametrize("name", ["cohesa.json", "weights.safetensors"])
def test_model_directory_requires_both_files(tmp_path, name):
    directory = shutil.copytree(SHIPPED["small-de"], tmp_path / "model")
    (directory / name).unlink()
    with pytest.raises(CohesaError, match=f"has no {name}"):
        load_model(str(directory))


def test_format1_directory_without_optional_fields_loads(checkpoint, tmp_path):
    fields = {"format": 1, "base": str(checkpoint("t5")), "system": "carried", "rank": 0, "context": 2}
    fields |= {"options": {"layers": 1, "width": 8, "ages": 2}, "pairs": [["en", "de"]]}
    shapes = {
        "gate": (2, 2),
        "down.weight": (8, 64),
        "down.bias": (8,),
        "down.norm.weight": (64,),
        "up.weight": (128, 8),
        "up.bias": (128,),
    }
    (tmp_path / "cohesa.json").write_text(json.dumps(fields))
    save_file(
        {f"system.bridges.2.{name}": torch.ones(shape) for name, shape in shapes.items()},
        tmp_path / "weights.safetensors",
    )
    model = load_model(str(tmp_path))
    assert all(parameter.eq(1).all() for parameter in model.system.parameters()) and not model.config.cues


def test_newer_format_is_rejected(tmp_path):
    (tmp_path / "cohesa.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(CohesaError, match="Upgrade"):
        load_model(str(tmp_path))


def test_a_pickle_runs_no_code(checkpoint, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    directory = shutil.copytree(checkpoint("marian"), tmp_path / "model")
    (directory / "pytorch_model.bin").write_bytes(pickle.dumps(Touch(), protocol=2))
    with pytest.raises(CohesaError, match="damaged"):
        load_model(str(directory))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [
        ("t5", "de", "en"),
        ("marian", "es", "de"),
        ("marian", "en", "it"),
        ("marian-separate", "en", "fr"),
        ("m2m100", "en", "eo"),
        ("nllb", "la", "de"),
    ],
)
def test_unsupported_language_pair_is_rejected(checkpoint, family, source, target):
    with pytest.raises(CohesaError, match=f"cannot translate {source} to {target}"):
        Translator(source, target, checkpoint(family))


@pytest.mark.parametrize(
    ("code", "token"), [("zh", "zho_Hans"), ("zh-TW", "zho_Hant"), ("ar", "arb_Arab"), ("pt-BR", "por_Latn")]
)
def test_nllb_accepts_bcp47_codes(checkpoint, code, token):
    vocabulary = load_model(str(checkpoint("nllb"))).vocabulary
    assert vocabulary.get_pair_tokenizer("en", code).start[-1] == vocabulary.target.ids[token]


def test_directory_with_a_shipped_name_is_ambiguous(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SHIPPED["small-de"], "small")
    with pytest.raises(CohesaError, match=r"Write \./small"):
        resolve_model_name("small", "en", "de")


def test_default_models():
    assert (resolve_model_name(None, "en", "de-AT"), resolve_model_name("small", "en", "fr")) == (
        "base-de",
        "small-fr",
    )
    with pytest.raises(CohesaError, match="translates en-de, en-fr, not en-ro"):
        resolve_model_name("base", "en", "ro")
    assert resolve_model_name(None, "es", "en") == "Helsinki-NLP/opus-mt-es-en"


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_family_translates_with_a_no_context_warning(checkpoint, family, caplog):
    (translations,) = Translator(model=checkpoint(family), plain=True).translate_documents([tiny.SENTENCES])
    assert len(translations) == len(tiny.SENTENCES)
    assert all(text and not {"<", "_"} & set(text) for text in translations)
    assert caplog.text.count("no context training") == 1
