"""Runs a `Plan`: the data that a pipeline's steps boil down to. Tensors are (B, C, *size).

`torch` is the reference, and serves GPUs, gradients and every dtype, a whole batch at a time. `cpu` has
kernels that Numba compiles, and takes one sample at a time. `select` chooses between them.
"""
