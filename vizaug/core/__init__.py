"""The values that everything else passes around: samples, moves and warps, seeds and errors.

Throughout, "rank" is the number of spatial axes: 2 for an image, and 3 for a volume.
"""
