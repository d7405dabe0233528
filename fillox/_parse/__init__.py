"""Reads what people type. Nothing here evaluates text."""
