"""Taking keys and certificates back from a host."""
