"""Hadoop fills in `_HOST` from a host's own name, and from reverse lookups of its peers' addresses."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterator

from provision.model.desired import Host
from provision.transport.shell import printable, quote
from provision.verify.findings import OK, Verdict, failed, lacks, warning
from provision.verify.probes import Answer
from provision.verify.survey import Question, Survey
from provision.verify.topology import servers_of

_FIX_NAMES = "Correct DNS or /etc/hosts, so that the full name comes first."


class Names:
    """Each host looks up itself and its servers, and each server its callers."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._peers: dict[str, dict[str, None]] = defaultdict(dict)
        self._addresses: dict[str, dict[str, str]] = defaultdict(dict)  # Of each name, by who looked it up.
        for host in survey.hosts.values():
            self._peers[host.name][host.name] = None
            for server in servers_of(survey, host):
                self._peers[host.name][server.name] = self._peers[server.name][host.name] = None

    def own_name(self, host: Host) -> Question:
        return Question(
            {"name": "soon hostname -f"},
            lambda answers: self._survey.record("name", host.name, _own_name(host.name, answers["name"])),
        )

    def lookups(self, host: Host) -> Question:
        def take(answers: dict[str, Answer]) -> None:
            for name, answer in answers.items():
                self._survey.record("lookup", host.name, _round_trip(name, answer))
                if answer.ok and answer.text:
                    self._addresses[name][host.name] = printable(answer.text.split(maxsplit=1)[0])

        return Question({name: f"look_up {quote(name)}" for name in self._peers[host.name]}, take, 1)

    def conclude(self) -> None:
        for name, seen in self._addresses.items():
            for host, verdict in _disagreements(name, seen):
                self._survey.record("lookup", host, verdict)


def _own_name(name: str, answer: Answer) -> Verdict:
    if answer.lacks_program:
        return lacks("hostname")
    if answer.ok and _plain(answer.text) == name:
        return OK
    return failed(
        f"`hostname -f` gives '{answer.words}', not {name}, so daemons look for the wrong principal.",
        "Set its host name, and put the full name first in /etc/hosts.",
    )


def _round_trip(name: str, answer: Answer) -> Verdict:
    if answer.lacks_program:
        return lacks("getent")
    words = answer.text.split(maxsplit=3)
    if not words:
        return failed(f"{name} does not resolve.", "Add it to DNS or /etc/hosts.")
    address = printable(words[0])
    if not answer.ok or len(words) < 3:
        return failed(f"{name} is {address}, which has no reverse lookup.", _FIX_NAMES)
    if _plain(words[2]) != name:
        return failed(f"{name} is {address}, but the reverse lookup gives {printable(words[2])}.", _FIX_NAMES)
    return OK


def _disagreements(name: str, seen: dict[str, str]) -> Iterator[tuple[str, Verdict]]:
    if not (own := seen.get(name)):
        return
    if _is_loopback(own) and not all(map(_is_loopback, seen.values())):
        cause = f"it resolves {name} to {own}, so its daemons listen where no other host can reach them."
        yield name, failed(cause, "Take the name off the loopback line of its /etc/hosts.")
        return
    for host, address in seen.items():
        if address != own:
            cause = f"{name} is {address} here, but {own} on that host itself."
            if _is_loopback(address):
                yield host, failed(cause, _FIX_NAMES)
            else:
                yield host, warning(cause, "Unless both addresses lead to it, correct DNS or /etc/hosts.")


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _plain(name: str) -> str:
    return name.lower().removesuffix(".")
