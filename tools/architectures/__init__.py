"""Builds a tiny model of every architecture in transformers, with and without fillox."""

import os

# The hub's client reads this on import. Some default configs name a backbone on the hub.
os.environ["HF_HUB_OFFLINE"] = "1"
