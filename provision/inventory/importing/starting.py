"""Tells which kind of file it was given, and makes the first inventory from it."""

import re
from pathlib import Path

from provision.inventory import fields
from provision.inventory.hadoop import Hadoop
from provision.inventory.importing import ambari, ansible, ansible_files, host_list
from provision.inventory.importing.draft import Draft, fits, read_text
from provision.inventory.importing.writing import write
from provision.inventory.loading import load
from provision.inventory.playbooks import Library
from provision.model.errors import UsageError
from provision.model.value import Value

_EXAMPLE_HOSTS = ("nn1.example.com", "dn01.example.com", "dn02.example.com", "dn03.example.com")
_YAML_START = re.compile(r"---|\{|[^\s=]++(?<=:)(\s|$)")
_INI_LINE = re.compile(r"\[[^\]]*+\]\s*+([#;]|$)|[^#=]*+=|[^#:]++:[0-9]++$")


class Start(Value, frozen=True):
    text: str
    notes: tuple[str, ...]


def start(realm: str, source: Path | None) -> Start:
    if not fits(realm, fields.Realm):
        raise UsageError(f"{realm[:300]!r} is not a realm such as HADOOP.EXAMPLE.COM")
    if source is None:
        example = Draft({name: {} for name in _EXAMPLE_HOSTS})
        return Start(write(realm, example), ("Replace the example hosts with yours.",))
    draft = read_source(source, realm)
    if not draft.hosts:
        raise UsageError(f"{source} names no host")
    _note_what_to_check(draft)
    return Start(write(realm, draft), tuple(draft.notes))


def read_source(path: Path, realm: str) -> Draft:
    found = ansible_files.AnsibleInventory()
    if path.is_dir():
        for file in ansible_files.files_in(path):
            text = read_text(file)
            if text.startswith("#!"):
                raise UsageError(
                    f"{file} is a program, which is not run. Import what `ansible-inventory -i {path} "
                    "--list --yaml` prints instead"
                )
            (ansible_files.read_yaml if _is_yaml(file, text) else ansible_files.read_ini)(file, text, found)
        return ansible.convert(path, found, _roles())
    text = read_text(path)
    if any(map(ambari.is_header, _lines(text))):
        return ambari.read(path, text, realm)
    if _is_yaml(path, text):
        ansible_files.read_yaml(path, text, found)
    elif any(map(_INI_LINE.match, _lines(text))):
        ansible_files.read_ini(path, text, found)
    else:
        return host_list.read(path, text)
    return ansible.convert(path, found, _roles())


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line[:1] not in ("", "#", ";")]


def _is_yaml(path: Path, text: str) -> bool:
    lines = _lines(text)
    looks_so = lines and _YAML_START.match(lines[0]) and any(":" in line for line in lines[1:] or lines)
    return bool(looks_so) or path.suffix in (".yml", ".yaml")


def _roles() -> list[str]:
    """Those that need no further setting in the inventory, which leaves out Hadoop 1's."""
    library, version = Library(load(Path("inventory.yaml"), "{realm: R, hosts: [a]}")), str(Hadoop().version)

    def holds(condition: str) -> bool:
        fact, _, values = condition.partition("=")
        return fact == "version" and version in values.split(",")

    return [name for name, role in library.roles.items() if all(map(holds, role.when))]


def _note_what_to_check(draft: Draft) -> None:
    short = [name for name in draft.hosts if "." not in name]
    draft.note("Principals need each host's full name, as `hostname -f` prints it; check", short)
    if not draft.roles:
        draft.notes.append(
            "No role is named, so every host gets the keys of hdfs (the superuser) and mapred."
        )
    elif "all" not in draft.roles:
        served = {host for group in draft.roles for host in draft.groups[group]}
        clients = [name for name in draft.hosts if name not in served]
        draft.note("These have no role, so they are clients and get no service key", clients)
