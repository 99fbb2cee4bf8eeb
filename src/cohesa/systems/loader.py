"""Loads a model for inference. The int8 form is cached on disk, and later memory-mapped."""

import hashlib
import logging
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import torch

from cohesa.model.device import cast_model, choose_precision
from cohesa.model.kernels import dot
from cohesa.systems.model import (
    ModelConfig,
    TranslationModel,
    get_weights_fingerprint,
    load_model,
    override_decoding,
    read_config,
)
from cohesa.text.files import get_cache_directory, replace_atomically

LAYOUT_VERSION = 2  # version of the cached tensors' names and packing
CPU = torch.device("cpu")

log = logging.getLogger(__name__)


def load_for_inference(
    model: str | TranslationModel, device: torch.device, precision: str | None, decoding: str | None
) -> tuple[TranslationModel, str]:
    """Return the model on `device`, and its precision."""
    if isinstance(model, str):
        config = override_decoding(model, read_config(model), decoding)
        if device.type == "cpu" and choose_precision(precision, device, overflows_float16=False) == "int8":
            return _load_int8(model, config), "int8"
        model = load_model(model, config)
    is_t5 = model.transformer.architecture.family == "t5"
    precision = choose_precision(precision, device, overflows_float16=is_t5)
    cast_model(model, device, precision)
    return model, precision


def _load_int8(name: str, config: ModelConfig) -> TranslationModel:
    """Each model has one cache file, which is rewritten when its fingerprint changes."""
    key = str(Path(name).resolve()) if Path(name).is_dir() else name, dot.PANEL
    path = get_cache_directory() / "models" / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    fingerprint = repr((LAYOUT_VERSION, version("cohesa"), config, get_weights_fingerprint(name)))
    with suppress(Exception):  # A missing or corrupt file is rebuilt.
        cached = torch.load(path, mmap=True, weights_only=True)
        if cached["fingerprint"] == fingerprint:
            model = TranslationModel(config.model_copy(update={"rank": 0}), uninitialized=True).freeze()
            cast_model(model, CPU, "int8", uninitialized=True)
            model.load_state_dict(cached["weights"], assign=True)
            model.config = config
            return model
    model = load_model(name, config)
    log.info("Preparing %s in int8. Later runs start sooner.", name)
    cast_model(model, CPU, "int8")
    with suppress(OSError, RuntimeError):  # The cache may be read-only, or full.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(path) as temporary, temporary.open("wb") as file:
            torch.save({"fingerprint": fingerprint, "weights": model.state_dict()}, file)
    return model
