"""Ambari's kerberos.csv: one row for each host, principal and keytab."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from provision.inventory import fields
from provision.inventory.importing.draft import Draft, at_line, fits
from provision.inventory.names import normalise
from provision.inventory.ranges import compact
from provision.model.errors import UsageError
from provision.model.principal import Principal

_COLUMNS = (
    "host",
    "principal name",
    "keytab file path",
    "keytab file owner",
    "keytab file group",
    "keytab file mode",
)
_TOTAL = re.compile(r"(grand |sub ?-?)?totals?\b|(sum|count)\b", re.IGNORECASE)


class _Access(NamedTuple):
    owner: str
    group: str
    mode: str


def is_header(line: str) -> bool:
    return "=" not in line and "principalname" in (letters := _column_name(line)) and "keytabfile" in letters


def read(path: Path, text: str, realm: str) -> Draft:
    draft = Draft(groups={"all": []}, roles={"all": ["client"]})
    access: dict[tuple[str, str], _Access] = {}
    principals: dict[tuple[str, str], set[str]] = defaultdict(set)
    unfiled, unowned = [], []
    for line, (name, principal, keytab, owner, group, mode) in _rows(path, text):
        with at_line(path, line):
            host = normalise(name)
            draft.host(host)
            if not keytab:
                unfiled.append(principal)
                continue
            _check("keytab path", keytab, fields.HostPath)
            if not owner:
                unowned.append(keytab)
            given = _access(owner, group, mode)
            if access.setdefault((host, keytab), given) != given:
                raise UsageError(f"an earlier row gives {keytab} on {host} another owner, group or mode")
            principals[host, keytab].add(_principal(principal, host, realm))
    holders = defaultdict(list)
    for (host, keytab), held in sorted(principals.items()):
        holders[keytab, tuple(sorted(held)), access[host, keytab]].append(host)
    for (keytab, names, given), hosts in sorted(holders.items()):
        # Hosts that are added later should not be handed a shared key unasked.
        is_for_all = len(hosts) == len(draft.hosts) and all(name.endswith("/_HOST") for name in names)
        where = ["all"] if is_for_all else compact(hosts)
        named = {key: value for key, value in given._asdict().items() if value}
        draft.keytabs.append({"path": keytab, "principals": names, "hosts": where, **named})
    draft.hosts = dict(sorted(draft.hosts.items()))
    draft.note("These principals are left out, since they have no keytab", sorted(unfiled))
    draft.note("These have no owner in the file and would go to root; check them", sorted(unowned))
    draft.notes.append("The file names no roles and no certificates, so only its keytabs are managed.")
    return draft


def _rows(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    lines = text.split("\n")
    start = next(at for at, line in enumerate(lines) if is_header(line))
    separator = max(",;\t|", key=lines[start].count)
    reader = csv.reader(io.StringIO("\n".join(lines[start:])), delimiter=separator, skipinitialspace=True)
    try:
        header = [_column_name(cell) for cell in next(reader)]
        for name in _COLUMNS:
            if header.count(_column_name(name)) != 1:
                raise UsageError(f"{path}:{start + 1}: expected one column called `{name}`")
        positions = [header.index(_column_name(name)) for name in _COLUMNS]
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells[0].startswith("#") or list(map(_column_name, cells)) == header:
                continue
            if _is_total(cells):
                continue
            if len(cells) <= positions[1] or (len(cells) <= max(positions) and any(cells[positions[2] :])):
                raise UsageError(f"{path}:{start + reader.line_num}: this row is cut short")
            yield start + reader.line_num, [cells[at] if at < len(cells) else "" for at in positions]
    except csv.Error as error:
        raise UsageError(f"{path}:{start + reader.line_num}: not valid CSV: {error}") from None


def _is_total(cells: list[str]) -> bool:
    """As a spreadsheet adds it. A host that is really called `total` has a principal."""
    return bool(_TOTAL.match(next(filter(None, cells)))) and not any("@" in cell for cell in cells)


def _column_name(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _access(owner: str, group: str, mode: str) -> _Access:
    for account in filter(None, (owner, group)):
        _check("account", account, fields.Account)
    if not re.fullmatch(r"0?[0-7]{2}0|0?", mode):
        raise UsageError(f"{mode[:80]!r} is not a keytab's mode, such as 400 or 440")
    return _Access(owner, group, f"{int(mode or '0', 8) | 0o400:04o}")  # Ambari always lets the owner read.


def _principal(principal: str, host: str, realm: str) -> str:
    _check("principal", principal, fields.Principal)
    given = Principal.of(principal)
    if given.realm not in ("", realm):
        raise UsageError(f"{principal} is not in the realm {realm}; did you mean --realm {given.realm}?")
    return f"{given.primary}/_HOST" if given.instance == host else given.name


def _check(what: str, value: str, kind: object) -> None:
    if not fits(value, kind):
        raise UsageError(f"{value[:300]!r} is not a valid {what}")
