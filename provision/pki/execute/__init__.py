"""The only code that makes or drops a certificate."""
