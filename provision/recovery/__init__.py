"""Making an old state safe to go on with, whether it was restored or just copied back."""
