"""Streams, distributions, the maths and its back ends. Internal: import from `fillox` instead."""
