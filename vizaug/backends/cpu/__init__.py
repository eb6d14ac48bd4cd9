"""The CPU backend: kernels that Numba compiles. `run` is where a plan comes in.

Python splits an image into pieces that fit the cache, and calls a kernel for each. Kernels release the GIL,
and start no threads, so they are safe in forked loader workers. Three rules keep their loops vectorised:

- An index counts up from 0 or is unsigned, since Numba would test any other for being negative.
- Arithmetic says `float32` and `int32`, since Numba would widen it to 64 bits.
- A loop takes no slices of arrays, since those are reference counted.
"""
