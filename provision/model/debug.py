"""The log that `--debug` turns on. It takes names, counts and statuses: never a script, answer or record."""

import logging

log = logging.getLogger("provision.debug")
