"""Runs a constructor without storage, and builds the graph of each of its tensors."""
