"""Each host's clock against the KDC's. `kinit` corrects for skew, and so hides what stops Java."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from statistics import median

from provision.model.desired import Host
from provision.verify.findings import OK, failed
from provision.verify.host_files import FileContents
from provision.verify.probes import Answer
from provision.verify.survey import Survey

# Kerberos allows 300 s, which two hosts use up if they are this far out in opposite directions.
MOST_SKEW = 150

# The start of the ticket in `klist`, by the KDC's clock, then `date +%s`.
_TWO_CLOCKS = re.compile(r"^(\d\d/\d\d/\d\d \d\d:\d\d:\d\d) .*krbtgt/(?s:.*)^([0-9]{1,12})\Z", re.MULTILINE)


class Clocks:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ahead_of_us: dict[str, float] = {}
        self._ahead_of_kdc: dict[str, float] = {}

    def read(self, host_files: FileContents) -> None:
        if (ahead := host_files.facts.clock_ahead) is not None:
            self._ahead_of_us[host_files.host.name] = ahead

    def see_login(self, host: Host, answer: Answer) -> None:
        if clocks := _TWO_CLOCKS.search(answer.text[:4096]):
            with suppress(ValueError):
                at_kdc = datetime.strptime(clocks[1], "%m/%d/%y %H:%M:%S").replace(tzinfo=UTC)
                self._ahead_of_kdc[host.name] = int(clocks[2]) - at_kdc.timestamp()

    def conclude(self) -> None:
        """Hosts that logged in saw the KDC's clock. Through ours, that also serves those that did not."""
        seen = self._ahead_of_kdc
        sightings = [ahead - seen[name] for name, ahead in self._ahead_of_us.items() if name in seen]
        whose, kdc_ahead_of_us = ("the KDC's", median(sightings)) if sightings else ("this machine's", 0)
        for name, ahead in self._ahead_of_us.items():
            skew = seen.get(name, ahead - kdc_ahead_of_us)
            skewed = failed(
                f"clock skew: {abs(skew) / 60:.0f} min {'ahead of' if skew > 0 else 'behind'} {whose} clock.",
                "Kerberos allows 5 min between any two machines; run NTP or chrony on all.",
            )
            self._survey.record("clock", name, skewed if abs(skew) > MOST_SKEW else OK)
