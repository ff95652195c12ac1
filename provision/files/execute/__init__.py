"""The only code that changes a host's files or runs a command there."""
