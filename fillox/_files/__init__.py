"""Writes and verifies files of any size, in constant memory."""
