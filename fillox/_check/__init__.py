"""Proof that a machine gives the pinned bytes. Needs neither click nor rich."""
