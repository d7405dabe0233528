"""`default_rng`: NumPy's `Generator`, on fillox's streams and kernels."""
