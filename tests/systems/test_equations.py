"""Compares the papers' modules with their equations, computed row by row with PyTorch's attention."""

import pytest
import torch
from torch.nn import functional

from cohesa.backends.native.input_builder import InputBuilder
from cohesa.backends.native.teacher_forcing import TeacherForcedPass
from cohesa.model.kernels.attention_metadata import flatten
from cohesa.systems import cadec, doct, han, mht
from cohesa.systems.cache import ContinuousCache, replay_writes
from cohesa.systems.model import ModelConfig, TranslationModel, load_model
from cohesa.systems.rows import ContextAttentionMetadata

D_MODEL, HEADS = 64, 4


@pytest.fixture
def base(checkpoint):
    torch.manual_seed(0)
    return load_model(str(checkpoint("marian"))).transformer


def perturb_parameters(module):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    return module.eval()


def apply_norm(module, states):
    return functional.layer_norm(states, (D_MODEL,), module.weight, module.bias, 1e-6)


def apply_linear(linear, states):
    return functional.linear(states, linear.weight, linear.bias)


def compute_attention(attention, query, memory, extra_columns=None):
    """Return the output for one query, and the attention weights averaged over the heads."""
    oracle = torch.nn.MultiheadAttention(D_MODEL, HEADS, kdim=memory.shape[1], vdim=memory.shape[1])
    projection = attention.memory.weight
    keys, values = (projection if extra_columns is None else torch.cat([projection, extra_columns], 1)).chunk(
        2
    )
    weights = {"q_proj_weight": attention.query.weight, "k_proj_weight": keys, "v_proj_weight": values}
    if memory.shape[1] == D_MODEL:
        weights = {"in_proj_weight": torch.cat(list(weights.values()))}
    weights["in_proj_bias"] = torch.cat([attention.query.bias, attention.memory.bias])
    oracle.load_state_dict(weights | {f"out_proj.{k}": v for k, v in attention.out_proj.state_dict().items()})
    result, attention_weights = oracle(query[None], memory, memory)
    return result[0], attention_weights[0]


def store_memories(attention, cache, memories):
    slots = [cache.allocate_slots(len(memory)) for memory in memories]
    attention.store(cache, flatten(slots), torch.cat(memories))
    return slots


def test_the_han_block(base):
    block = perturb_parameters(han.Block(base.architecture, identity=False, memory_norm=False, detach=True))
    cache, states, memories = (
        base.create_cache(),
        torch.randn(4, D_MODEL),
        torch.randn(9, D_MODEL).split([2, 4, 3]),
    )
    slots = store_memories(block.word_attn, cache, memories)

    def compute_expected(h, visible):
        words = [
            compute_attention(block.word_attn, apply_norm(block.word_attn.query.norm, h), memory)
            for memory in visible
        ]
        s = apply_norm(block.sentence_attn.memory.norm, torch.stack([result for result, _ in words]))
        u, attention_weights = compute_attention(
            block.sentence_attn, apply_norm(block.sentence_attn.query.norm, h), s
        )
        ffn = block.feed_forward
        c = u + apply_linear(ffn.out_proj, apply_linear(ffn.in_proj, apply_norm(ffn.in_proj.norm, u)).relu())
        g = apply_linear(block.gate.gate_proj, torch.cat([h, c])).sigmoid()
        return apply_norm(block.norm, (1 - g) * h + g * c), (
            attention_weights,
            [weights for _, weights in words],
        )

    context_metadata = ContextAttentionMetadata.build(
        [range(2)] * 3 + [range(2, 3), range(3, 4)], [*slots, [], slots[1]]
    )
    expected = [compute_expected(h, memories)[0] for h in states[:2]]
    expected += [apply_norm(block.norm, states[2]), compute_expected(states[3], memories[1:2])[0]]
    torch.testing.assert_close(
        block(states, cache, context_metadata), torch.stack(expected), atol=1e-4, rtol=0
    )
    torch.testing.assert_close(
        block.compute_weights(states[:1], cache, slots), compute_expected(states[0], memories)[1]
    )


def test_the_cache_averages_repeats_and_drops_the_least_recently_written():
    writes = [("a", 0), ("b", 1), ("a", 2), ("c", 3), ("a", 4), ("b", 5)]
    assert replay_writes(writes, size=2) == [{0: 0.25, 2: 0.25, 4: 0.5}, {5: 1.0}]


def test_cache_lookup(base):
    system = perturb_parameters(ContinuousCache(base.architecture))
    (s, c), (keys, values) = torch.randn(2, 1, D_MODEL) / 3, torch.randn(2, 5, D_MODEL)
    m = (c @ keys.T).softmax(1) @ values
    u, v, w = system.gate_proj.weight.chunk(3, 1)
    gate = (s @ u.T + c @ v.T + m @ w.T).sigmoid()
    actual = system(
        s, c, torch.cat([keys, values], 1), ContextAttentionMetadata.build([range(1)], [range(5)])
    )
    torch.testing.assert_close(actual, (1 - gate) * s + gate * m)


def test_the_doct_sublayer(base):
    sublayer, cache = (
        perturb_parameters(doct.Sublayer(base.architecture, identity=False)),
        base.create_cache(),
    )
    h, context = torch.randn(D_MODEL), torch.randn(5, D_MODEL)
    (slots,) = store_memories(sublayer.attention, cache, [context])
    a, _ = compute_attention(sublayer.attention, h, context)
    g = (-sublayer.gate.gate_proj.weight @ torch.cat([h, a])).sigmoid()  # The paper's g weighs h, and ours a.
    actual = sublayer(h[None], cache, ContextAttentionMetadata.build([range(1)], [slots]).metadata)
    torch.testing.assert_close(actual[0], apply_norm(sublayer.norm, g * h + (1 - g) * a))


def test_cadec_attends_to_states_joined_with_their_distance(base):
    attention, cache = (
        perturb_parameters(cadec.DistanceAttention(base.architecture, D_MODEL)),
        base.create_cache(),
    )
    h, memories = torch.randn(D_MODEL), torch.randn(6, D_MODEL).split([1, 2, 3])
    slots = cache.allocate_slots(6)
    old_slots, distances = cadec.flatten_with_distances([store_memories(attention, cache, memories)])
    attention.add_distances(cache, old_slots, distances, flatten([slots]))
    joined = torch.cat([torch.cat(memories), functional.one_hot(torch.tensor([2, 1, 1, 0, 0, 0]), 4)], 1)
    expected, _ = compute_attention(
        attention, apply_norm(attention.query.norm, h), joined, attention.distances.T
    )
    actual = attention(
        h[None], cache.tables[attention], ContextAttentionMetadata.build([range(1)], [slots]).metadata
    )
    torch.testing.assert_close(actual[0], expected)


def test_mht_attends_to_the_oldest_sentence_first(base):
    hop, cache = perturb_parameters(mht.Hop(base.architecture, identity=False)), base.create_cache()
    a, memories = torch.randn(D_MODEL), torch.randn(6, D_MODEL).split([1, 2, 3])
    b = a
    for memory in memories:
        b = apply_norm(hop.norm, b + compute_attention(hop.attention, b, memory)[0])
    gate = (-hop.gate.gate_proj.weight @ torch.cat([a, b])).sigmoid()
    hops = [
        ContextAttentionMetadata.build([range(1)], [slots])
        for slots in store_memories(hop.attention, cache, memories)
    ]
    torch.testing.assert_close(hop(a[None], cache, hops, hops[0].rows)[0], gate * a + (1 - gate) * b)


def test_agreement_changes_only_the_choice_token_probabilities(checkpoint):
    torch.manual_seed(0)
    config = ModelConfig(
        base=str(checkpoint("t5")), system="agreement", context=1, choices=["er", "sie"], cues=["it"]
    )
    model, base = TranslationModel(config).eval(), TranslationModel(ModelConfig(base=config.base))
    torch.nn.init.normal_(model.system.members[0].out_proj.weight)
    input_builder, choice_tokens = InputBuilder(model, "en", "de"), model.system.tokens
    context = [input_builder.encode_pair("A lamp.", "Eine Lampe.")]
    example = input_builder.build_example("It's old.", "Er ist alt, wie sie.", context)
    actual, baseline = (
        TeacherForcedPass(variant.freeze(), [example]).compute_logits().softmax(1)
        for variant in (model, base)
    )
    others = [token for token in range(actual.shape[1]) if token not in choice_tokens]
    torch.testing.assert_close(actual[:, others], baseline[:, others])
    assert not torch.allclose(actual[:, choice_tokens], baseline[:, choice_tokens], rtol=0.1)
    assert not input_builder.build_input("Italy is old.", context).context

    for target in ("Er ist alt.", "Sie ist alt.", "Nein, sie.", "Alt ist er."):
        example = input_builder.build_example("It's old.", target, context)
        (score,), (base_score,) = (
            TeacherForcedPass(variant, [example]).compute_scores() for variant in (model, base)
        )
        assert model.system.should_redecode(model.transformer, example.window, example.target[:-1]) == (
            base_score - score > 0.7
        )
