"""Batched torch primitives, which compute a pipeline's pixels. Tensors are (B, C, *size).

The torch backend calls them, and so do the steps that have an `apply` of their own, with parameters for each
sample. Each has one implementation for all devices, whose number of kernels does not grow with the batch.

"Taps" are the source pixels and weights that an output pixel sums (`resizing.kernels`). Functions named
`prepare_*` return a closure: `vizaug.core.transfer` explains why.
"""
