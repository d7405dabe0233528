"""One adapter for each kind of output."""
