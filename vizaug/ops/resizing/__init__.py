"""Resizing by tables of taps, and how other libraries build those tables.

`kernels` and `filtering` build and apply taps for all of `ops`. `taps` and `conventions` are behind
`vizaug.resize`.
"""
