"""The executors for restarts."""
