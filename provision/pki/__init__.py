"""Roots, issuers and host certificates: what to do next, and doing it."""
