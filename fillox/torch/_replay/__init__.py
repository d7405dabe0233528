"""Turns a recording and a seed into a model's values, a checkpoint or a table."""
