"""fillox beside its peers, for `fillox bench` and the project's own benchmarks."""
