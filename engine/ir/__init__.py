"""The language of kernels, and the specs that say which one is meant."""
