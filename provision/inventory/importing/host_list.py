"""Plain lists of hosts: hostnames.txt, Hadoop's workers file, and lines as /etc/hosts has them."""

import re
from pathlib import Path

from provision.inventory.importing.draft import Draft, at_line
from provision.inventory.names import expand, is_ip_address, normalise
from provision.model.errors import UsageError

_HEADING = re.compile(r"((host|node|server|worker|machine)[ _-]?(name)?s?|names?|fqdns?):?", re.IGNORECASE)
_ADDRESS_HEADING = re.compile(r"ip|address|ip[_-]?address", re.IGNORECASE)
_WORD = re.compile(r"""[^\s,;"']+""")


def read(path: Path, text: str) -> Draft:
    draft = Draft()
    passed_over = []
    for number, line in enumerate(text.split("\n"), start=1):
        words = _WORD.findall(line.partition("#")[0])
        if not words:
            continue
        if (not draft.hosts and _is_heading(words)) or _is_loopback_line(words):
            passed_over.append(str(number))
            continue
        with at_line(path, number):
            _read_line(draft, words, is_spaced=not re.search("[,;]", line))
    draft.note("Headings and loopback lines were skipped, on line", passed_over)
    return draft


def _is_heading(words: list[str]) -> bool:
    return all(_HEADING.fullmatch(word) or _ADDRESS_HEADING.fullmatch(word) for word in words)


def _is_loopback_line(words: list[str]) -> bool:
    return is_ip_address(words[0]) and any(word.startswith(("localhost", "ip6-")) for word in words[1:])


def _read_line(draft: Draft, words: list[str], is_spaced: bool) -> None:
    addresses = [word for word in words if is_ip_address(word)]
    names = [word for word in words if word not in addresses[:1]]
    if addresses and names:
        name, *aliases = sorted(map(normalise, names), key=lambda each: "." not in each)
        host = draft.host(name)
        if host.setdefault("address", addresses[0]) != addresses[0]:
            raise UsageError(f"{name} is listed with two addresses; keep the one that SSH should use")
        if aliases:
            host["aliases"] = aliases
        return
    dotted = ["." in word for word in words]
    if len(words) > 1 and not all(dotted) and (any(dotted) or is_spaced):
        raise UsageError("expected one host on this line; put # before a title or a remark")
    for word in words:
        for name in expand(word):
            draft.host(name)
