"""Restarts as tracked work: what running daemons have yet to read, and making them read it."""
