"""The CUDA back end. Only `runtime` touches numba-cuda, and only when first used."""
