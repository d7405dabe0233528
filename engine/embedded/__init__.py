"""Draws inside users' own Numba kernels."""
