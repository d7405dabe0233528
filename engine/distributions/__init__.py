"""One file for each distribution."""
