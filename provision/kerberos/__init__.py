"""Principals and their keys: what to do next for each, and doing it."""
