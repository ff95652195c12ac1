"""A client that is started once, keeps working, and counts its failures."""

import re
from pathlib import Path

from tests.products.harness.services import Service, tail

REPEAT = Path(__file__).with_name("Repeat.java")
# For a lone server, which is away while it restarts. A refused certificate or ticket is not tried again.
PATIENT_CURL = "--retry 400 --retry-delay 1 --retry-connrefused"


def repeated(command, pause=1):
    """A `Loop`'s script for a client that is a short command, such as curl."""
    attempt = f'if said=$({{ {command}; }} 2>&1); then echo ROUND ok; else echo ROUND failed: "$said"; fi'
    return f"for _ in $(seq 3600); do {attempt}; sleep {pause}; done"


class Loop(Service):
    """Its script prints `ROUND ok` or `ROUND failed: WHY` for each try, as Repeat.java and `repeated` do."""

    def __init__(self, host, name, script, *, user="alice"):
        super().__init__(host, name, script, user=user, ready="(?m)^ROUND ")

    @property
    def successes(self):
        return len(re.findall("(?m)^ROUND ok", self.output()))

    @property
    def failures(self):
        return re.findall("(?m)^ROUND failed.*", self.output())

    def assert_unharmed(self):
        """It has never failed, and a round that began after this call has worked."""
        wanted = self.successes + 2
        self.wait_until(lambda: self.failures or self.successes >= wanted, "two more rounds")
        assert not self.failures, f"{self}: {self.failures[:3]}\n{tail(self.log)}"
