"""A draft as the text of a commented inventory."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence

from provision.inventory.importing.draft import Draft, Fields
from provision.inventory.ranges import compact
from provision.inventory.spans import inline, scalar

_KDC = """\
# Where principals are kept. `file` is a new realm, kept in the state, which `provision kdc serve` runs.
# If the realm exists already, name its back end: kadmin.local, kadmin, active-directory, freeipa or keytabs.
kdc:
  backend: file
  # host: kdc1.example.com       # for kadmin.local: run it there over SSH
  # servers: [kdc1.example.com]  # every KDC that hosts may ask
"""
_TLS = """\
# Keystores and truststores. `tls: false` is Kerberos alone.
tls:
  trust: ca    # or pinned: every truststore lists each host
  format: jks  # or pkcs12
"""
_NO_TLS = """\
# Kerberos alone. Remove this line to have keystores and truststores managed too.
tls: false
"""
_GROUPS_EXAMPLE = """\
# With no role named anywhere, every host gets the hdfs and mapred keys. Once one is, the rest are clients.
# groups:
#   workers: {hosts: ["dn[01:20].example.com"], roles: [datanode, nodemanager]}
"""
_HADOOP = """\
# With this section, even empty, `apply` also writes Hadoop's security settings.
# hadoop: {}
"""


def write(realm: str, draft: Draft) -> str:
    shared = shared_ssh(draft)
    sections = [
        "# Check this file with `provision validate`, and see what it would change with `provision plan`.\n"
        f"realm: {scalar(realm)}\n",
        as_comments("From the import:", draft.notes),
        _KDC,
        "# What is left out is as `ssh HOST` would have it.\n"
        + (f"ssh: {inline(shared)}\n" if shared else "# ssh: {user: deploy, sudo: true}\n"),
        _NO_TLS if draft.keytabs else _TLS,
        "# Each host by its full name. `address:` is where SSH connects, if that is elsewhere.\n"
        + listing("hosts", list(host_entries(draft, shared))),
        groups_section(draft) if draft.groups else _GROUPS_EXAMPLE,
        "# `_HOST` is each host's name. A principal without it has one key, on all its hosts.\n"
        + listing("keytabs", draft.keytabs)
        if draft.keytabs
        else "",
        _HADOOP,
    ]
    return "\n".join(filter(None, sections))


def as_comments(heading: str, notes: Sequence[str]) -> str:
    """Notes quote the source, so nothing in them may end the comment."""
    cleaned = ("".join(each if each.isprintable() else "?" for each in note) for note in notes)
    wrapped = (textwrap.fill(note, 110, initial_indent="# - ", subsequent_indent="#   ") for note in cleaned)
    return "\n".join([f"# {heading}", *wrapped, ""]) if notes else ""


def _ssh_of(host: Fields) -> Fields:
    ssh = host.get("ssh")
    return ssh if isinstance(ssh, dict) else {}


def shared_ssh(draft: Draft) -> Fields:
    first, *others = map(_ssh_of, draft.hosts.values())
    return {key: value for key, value in first.items() if all(each.get(key) == value for each in others)}


def host_entries(draft: Draft, shared: Fields) -> Iterator[object]:
    def details(name: str) -> Fields:
        own = {key: value for key, value in _ssh_of(draft.hosts[name]).items() if key not in shared}
        return {key: value for key, value in {**draft.hosts[name], "ssh": own}.items() if value}

    for own, names in itertools.groupby(draft.hosts, details):
        for pattern in names if "address" in own else compact(names):
            yield {"name": pattern, **own} if own else pattern


def groups_section(draft: Draft) -> str:
    rows = ["# A host has the roles of all its groups.", "groups:"]
    for name, hosts in draft.groups.items():
        rows.append(f"  {scalar(name)}:")
        rows += [f"    roles: {inline(draft.roles[name])}"] if name in draft.roles else []
        rows += ["    hosts:", *(f"      - {scalar(each)}" for each in compact(hosts))] if hosts else []
    return "\n".join(rows) + "\n"


def listing(key: str, items: Sequence[object]) -> str:
    return f"{key}:\n" + "".join(f"  - {inline(item)}\n" for item in items)
