"""The only code that changes the KDC."""
