"""Maps the tensor names of format 1 model directories and checkpoints to the current attribute paths."""

import re
from collections.abc import Mapping

from torch import Tensor

# (pattern of the parent module's path, old attribute name, new attribute name), applied in this order.
_FORMAT_1_RENAMES = [
    (r"transformer\.\w+", "added", "added_embedding"),
    (r"transformer\.\w+\.layers\.\d+", "attention", "self_attn"),
    (r"transformer\.\w+\.layers\.\d+", "cross", "cross_attn"),
    (r"transformer\.\w+\.layers\.\d+", "source", "cross_kv_proj"),
    (r"transformer\..+", "last_norm", "post_norm"),
    (r"transformer\..+", "change", "lora"),
    (r"transformer\..+\.lora", "down", "lora_A"),
    (r"transformer\..+\.lora", "up", "lora_B"),
    (r"system\.members\.\d+", "ages", "distance_embedding"),
    (r"system\.members\.\d+", "asking", "query_proj"),
    (r"system\.members\.\d+", "remembered", "context_proj"),
    (r"system\.members\.\d+", "mix", "hidden_proj"),
    (r"system\.members\.\d+", "bias", "out_proj"),
    (r"system", "bridges", "kv_adapters"),
    (r"system\.layers\.\d+", "own", "self_attn"),
    (r"system\.layers\.\d+", "sources", "source_attn"),
    (r"system\.layers\.\d+", "targets", "target_attn"),
    (r"system\.(?:en|de)coder", "words", "word_attn"),
    (r"system\.(?:en|de)coder", "sentences", "sentence_attn"),
    (r"system(?:\..+\.gate)?", "weigh", "gate_proj"),
    (r"system\..+\.gate", "correction", "context_proj"),
    (r".+\.(?:\w+_attn|attention|feed_forward)", "enter", "in_proj"),
    (r".+\.(?:\w+_attn|attention|feed_forward)", "back", "out_proj"),
    (r"system(?:\.(?:sources|draft|targets)\.\d+)?", "enter", "input_norm"),
]


def migrate_tensor_names(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Idempotent. A name may end in an optimizer state suffix such as `:exp_avg`."""
    names = "\n".join(tensors)
    for parent, old_name, new_name in _FORMAT_1_RENAMES:
        if old_name in names:
            names = re.sub(rf"^({parent})\.{old_name}\b", rf"\1.{new_name}", names, flags=re.MULTILINE)
    return dict(zip(names.split("\n"), tensors.values()))
