"""The slow checks behind docs/verification.md. Run `python -m tools.verify --help`."""
