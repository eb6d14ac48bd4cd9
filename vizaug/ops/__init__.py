"""Batched torch primitives, which compute a pipeline's pixels. Tensors are (B, C, *size).

Geometric steps end up in `resample`. Pixelwise steps call the other modules from their `apply`, with
parameters for each sample. Some functions have a faster path for the CPU, beside a batched one that uses a
fixed number of kernels; tests hold the two equal.

"Taps" are the source pixels and weights that an output pixel sums (`resizing.kernels`). Functions named
`prepare_*` return a closure: `vizaug.core.transfer` explains why.
"""
