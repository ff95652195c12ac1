"""Reads a host as its daemons see it. `reader.inspect` is the way in."""
