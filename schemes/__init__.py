"""Rules that turn a shape into a distribution."""
