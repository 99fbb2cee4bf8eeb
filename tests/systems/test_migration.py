import json

import pytest
import torch
from safetensors.torch import load_file

from cohesa.systems.migration import migrate_tensor_names
from cohesa.systems.model import SHIPPED, ModelConfig, TranslationModel

LAYER = "transformer.decoder.layers.0"


@pytest.mark.parametrize(
    ("old_name", "new_name"),
    [
        (f"{LAYER}.cross.back.change.up:exp_avg", f"{LAYER}.cross_attn.out_proj.lora.lora_B:exp_avg"),
        ("transformer.encoder.added:step", "transformer.encoder.added_embedding:step"),
        ("system.members.1.bias.weight", "system.members.1.out_proj.weight"),
        ("system.members.1.mix.bias", "system.members.1.hidden_proj.bias"),
        ("system.bridges.2.down.weight", "system.kv_adapters.2.down.weight"),
        ("system.source_gate", "system.source_gate"),
    ],
)
def test_migration_is_idempotent(old_name, new_name):
    migrated = migrate_tensor_names({old_name: torch.zeros(1)})
    assert list(migrated) == list(migrate_tensor_names(migrated)) == [new_name]


def test_shipped_adapter_is_saved_in_format_2(checkpoint, tmp_path):
    """Only the tensor names matter here, so a tiny base replaces T5."""
    fields = json.loads((SHIPPED["small-de"] / "cohesa.json").read_text("utf-8"))
    TranslationModel(ModelConfig(**fields | {"base": str(checkpoint("t5"))})).save(tmp_path)
    assert (fields["format"], json.loads((tmp_path / "cohesa.json").read_text("utf-8"))["format"]) == (1, 2)
    expected = migrate_tensor_names(load_file(SHIPPED["small-de"] / "weights.safetensors"))
    assert load_file(tmp_path / "weights.safetensors").keys() == expected.keys()
