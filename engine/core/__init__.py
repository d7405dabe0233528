"""Dtypes, shapes, parts, buffers and streams: what the other layers speak of."""
