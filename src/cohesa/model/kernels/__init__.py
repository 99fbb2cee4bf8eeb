"""Fused CPU kernels for inference, and their reference implementations in PyTorch."""
