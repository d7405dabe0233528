"""Distributions whose elements depend on their place or on each other, a file for each."""
