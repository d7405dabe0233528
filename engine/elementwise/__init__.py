"""Distributions that one kernel computes, a file for each."""
