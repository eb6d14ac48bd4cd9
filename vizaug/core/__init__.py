"""The values that everything else passes around: samples, moves and warps, seeds and errors.

Throughout, the "host" is the CPU as opposed to the tensors' device, and "rank" is the number of spatial axes.
"""
