"""The hook points at which a system may read or modify one forward pass through a stack."""

from torch import Tensor

from cohesa.model.kernels.attention_metadata import AttentionMetadata, IntArray


class Hooks:
    """No-op hooks. `states` is [rows, d_model]: the packed tokens of all sentences of the pass."""

    def modify_positions(self, positions: IntArray) -> IntArray:
        """Return the positions whose embeddings are added to the token embeddings."""
        return positions

    def after_embedding(self, states: Tensor) -> Tensor:
        return states

    def modify_self_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        """Override to add a mask, a bias or keys to the self-attention of `layer`."""
        return metadata

    def modify_cross_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        return metadata

    def after_self_attention(self, layer: int, states: Tensor) -> Tensor:
        return states

    def after_cross_attention(self, layer: int, queries: Tensor, result: Tensor) -> Tensor:
        return result

    def after_stack(self, states: Tensor) -> Tensor:
        return states


class DelegatingHooks(Hooks):
    """Forwards every hook to `inner`, so that a subclass can extend a system's hooks."""

    def __init__(self, inner: Hooks) -> None:
        self.inner = inner

    def modify_positions(self, positions: IntArray) -> IntArray:
        return self.inner.modify_positions(positions)

    def after_embedding(self, states: Tensor) -> Tensor:
        return self.inner.after_embedding(states)

    def modify_self_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        return self.inner.modify_self_attention(layer, metadata)

    def modify_cross_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        return self.inner.modify_cross_attention(layer, metadata)

    def after_self_attention(self, layer: int, states: Tensor) -> Tensor:
        return self.inner.after_self_attention(layer, states)

    def after_cross_attention(self, layer: int, queries: Tensor, result: Tensor) -> Tensor:
        return self.inner.after_cross_attention(layer, queries, result)

    def after_stack(self, states: Tensor) -> Tensor:
        return self.inner.after_stack(states)


NO_HOOKS = Hooks()
