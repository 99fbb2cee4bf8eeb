"""Small checkpoints with random weights, saved by `transformers` in each family's file layout."""

import io
import json
from pathlib import Path

import sentencepiece
import torch
import transformers

RECIPE_DIRECTORY = Path(__file__).parents[1] / "recipes" / "shipped"
FAMILIES = ["t5", "t5-gated", "marian", "marian-separate", "m2m100", "nllb"]
SENTENCES = ["The lamp is old.", "Where is my key, and why did you take it?", "No.", "It was in the garden."]
TARGETS = ["Die Lampe ist alt.", "Wo ist mein Schlüssel?", "Nein, ganz bestimmt nicht.", "Er war im Garten."]


def train_sentencepiece(columns, size, **options):
    rows = [
        line.split("\t") for line in (RECIPE_DIRECTORY / "prose.txt").read_text("utf-8").splitlines() if line
    ]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(row[column] for row in rows for column in columns),
        model_writer=model,
        vocab_size=size,
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return model.getvalue()


def list_subwords(model):
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return [processor.id_to_piece(id) for id in range(len(processor)) if not processor.is_control(id)][1:]


def save_ids(path, subwords):
    ids = {subword: id for id, subword in enumerate(dict.fromkeys(subwords))}
    path.write_text(json.dumps(ids))
    return ids


def build_shape_options(**overrides):
    shape = {"layers": 2, "attention_heads": 4, "ffn_dim": 128}
    per_stack = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in shape.items()}
    return {"d_model": 64, "max_position_embeddings": 256, **per_stack, **overrides}


def build_t5(directory, gated):
    (directory / "spiece.model").write_bytes(
        train_sentencepiece([0, 1], 300, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    )
    if gated:  # as `transformers` saves it today: tokenizer.json alone
        transformers.T5Tokenizer.from_pretrained(directory).save_pretrained(directory)
        (directory / "spiece.model").unlink()
    options = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if gated else {}
    shape = {"d_model": 64, "d_kv": 32, "num_heads": 6 if gated else 2, "d_ff": 128, "num_layers": 2}
    config = transformers.T5Config(
        vocab_size=403, num_decoder_layers=3, decoder_start_token_id=0, **shape, **options
    )
    return transformers.T5ForConditionalGeneration(config)


def build_marian(directory, separate):
    source, target = train_sentencepiece([0], 200), train_sentencepiece([1], 220)
    (directory / "source.spm").write_bytes(source)
    (directory / "target.spm").write_bytes(target)
    if separate:
        ids = save_ids(directory / "vocab.json", ["</s>", "<unk>", "<pad>", *list_subwords(source)])
        target_ids = save_ids(
            directory / "target_vocab.json", ["</s>", "<unk>", "<pad>", *list_subwords(target)]
        )
        settings = {"source_lang": "eng", "target_lang": "deu", "separate_vocabs": True}
    else:
        subwords = [
            "</s>",
            "<unk>",
            *sorted(list_subwords(source) + list_subwords(target)),
            ">>fra<<",
            ">>deu<<",
            "<pad>",
        ]
        ids = target_ids = save_ids(directory / "vocab.json", subwords)
        settings = {"source_lang": "en", "target_lang": "mul"}
    (directory / "tokenizer_config.json").write_text(json.dumps(settings))
    config = transformers.MarianConfig(
        **build_shape_options(vocab_size=len(ids), decoder_vocab_size=len(target_ids), scale_embedding=True),
        activation_function="gelu" if separate else "swish",
        share_encoder_decoder_embeddings=not separate,
        pad_token_id=ids["<pad>"],
        decoder_start_token_id=ids["<pad>"],
        eos_token_id=0,
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_()
    return model


def build_multilingual(directory, nllb):
    subwords = train_sentencepiece([0, 1], 300, model_type="bpe")
    (directory / "sentencepiece.bpe.model").write_bytes(subwords)
    ids = save_ids(directory / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *list_subwords(subwords)])
    if nllb:
        (directory / "vocab.json").unlink()
        merges = [
            (subword[:index], subword[index:])
            for subword in ids
            for index in range(1, len(subword))
            if {subword[:index], subword[index:]} <= ids.keys()
        ]
        transformers.NllbTokenizer(vocab=ids, merges=merges).save_pretrained(directory)
    else:
        transformers.M2M100Tokenizer(
            directory / "vocab.json", str(directory / "sentencepiece.bpe.model")
        ).save_pretrained(directory)
    return transformers.M2M100ForConditionalGeneration(
        transformers.M2M100Config(**build_shape_options(vocab_size=512))
    )


def save_checkpoint(family, directory):
    torch.manual_seed(0)
    build = (
        build_t5
        if family.startswith("t5")
        else build_marian
        if family.startswith("marian")
        else build_multilingual
    )
    model = build(directory, family in ("t5-gated", "marian-separate", "nllb"))
    with torch.no_grad():  # Perturb norms and biases: their initial ones and zeros would hide a swap.
        for name, parameter in model.named_parameters():
            if "embed_positions" not in name:
                parameter += 0.1 * torch.randn_like(parameter) * (1 if parameter.dim() == 1 else 0.5)
    model.save_pretrained(directory)
    if family == "marian":  # as Opus-MT is published
        (directory / "model.safetensors").unlink()
        torch.save(model.state_dict(), directory / "pytorch_model.bin")


def load_oracle(directory):
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(directory).eval().requires_grad_(False)


def encode_with_oracle(family, directory, source, target):
    """Return the English to German input IDs and labels of the `transformers` tokenizer."""
    languages = {"m2m100": ("en", "de"), "nllb": ("eng_Latn", "deu_Latn")}.get(family)
    options = dict(zip(("src_lang", "tgt_lang"), languages or ()))
    prompt = {"marian": ">>deu<< ", "t5": "translate English to German: "}.get(
        family.removesuffix("-gated"), ""
    )
    encoded = transformers.AutoTokenizer.from_pretrained(directory, **options)(
        prompt + source, text_target=target
    )
    return encoded["input_ids"], encoded["labels"]
