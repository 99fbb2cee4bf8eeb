"""Model-independent text processing: file I/O, segmentation, placeholders, typography and checks."""
