"""Helpers that several tests, and tools/verify, share."""
