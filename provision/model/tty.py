"""Whether there is a person to ask."""

import sys


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
