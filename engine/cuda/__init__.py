"""The CUDA back end. Only `compiler` touches numba-cuda, and only when first used."""
