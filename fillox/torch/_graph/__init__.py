"""What a recorded tensor holds: an expression, any part of which can be computed later."""
