"""Ansible's INI and YAML inventories, and the variable folders beside them, read into one shape."""

import re
import shlex
from collections import defaultdict
from itertools import islice
from pathlib import Path

from provision.inventory.importing.draft import at_line, read_text
from provision.inventory.members import MAX_MENTIONS
from provision.inventory.names import spell_out
from provision.inventory.nodes import Malformed, Node, parse, space_hint
from provision.model.errors import UsageError

Variables = dict[str, str]

_SECTION = re.compile(r"\[([^:\]\s]+)(?::(hosts|children|vars))?\]\s*(?:[#;].*)?")
_WITH_PORT = re.compile(r"((?:[^:\[]|\[[^\]]*+\])++):([0-9]+)")
_TAG = re.compile(r"(?<=[:-] )!(?:vault|unsafe)\b")
_VARIABLE_FOLDERS = ("group_vars", "host_vars", "vars_plugins")
_NOT_INVENTORIES = (
    "~",
    ".bak",
    ".cfg",
    ".md",
    ".orig",
    ".pyc",
    ".pyo",
    ".retry",
    ".rpm",
    ".rst",
    ".swp",
    ".txt",
)
_MOST_FILES = 30_000
_LONGEST_NAME = 300
_LONGEST_LINE = 10_000


class AnsibleInventory:
    """Hosts and groups under Ansible's names for them, from one file or several."""

    def __init__(self) -> None:
        self.hosts: dict[str, Variables] = {}
        self.places: dict[str, tuple[Path, int]] = {}  # Where each host is first named.
        self.members: dict[str, list[str]] = defaultdict(list)
        self.children: dict[str, list[str]] = defaultdict(list)
        self.variables: dict[str, Variables] = defaultdict(dict)
        self._mentions = 0

    def add_hosts(self, group: str, pattern: str, variables: Variables, place: tuple[Path, int]) -> None:
        if found := _WITH_PORT.fullmatch(pattern):
            pattern, variables = found[1], {"ansible_port": found[2], **variables}
        names = _expand(pattern)
        self.spend(len(names) * (1 + len(variables)))
        for name in names:
            self.hosts.setdefault(name, {}).update(variables)
            self.places.setdefault(name, place)
        self.members[group] += names

    def spend(self, mentions: int) -> None:
        self._mentions += mentions
        if self._mentions > 5 * MAX_MENTIONS:
            raise UsageError(f"more than {5 * MAX_MENTIONS:,} names and values in all, which is the limit")


def read_ini(path: Path, text: str, source: AnsibleInventory) -> None:
    group, kind = "ungrouped", "hosts"
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if line[:1] in ("", "#", ";"):
            continue
        with at_line(path, number):
            if section := _SECTION.fullmatch(line):
                group, kind = section[1], section[2] or "hosts"
                source.members.setdefault(group, [])
            elif kind == "vars":
                name, value = _assignment(line)
                source.variables[group][name] = _unquoted(value)
            elif kind == "children":
                source.children[group].append(line.split()[0])
            elif words := _words(line):
                source.add_hosts(group, words[0], dict(map(_assignment, words[1:])), (path, number))


def read_yaml(path: Path, text: str, source: AnsibleInventory) -> None:

    def read_group(name: str, node: Node) -> None:
        source.members.setdefault(name, [])
        parts = _mapping(path, node, f"the group {name[:80]!r}")
        for key in parts.keys() - {"hosts", "children", "vars"}:
            cause = f"a group holds hosts, children and vars, not {key[:80]!r}"
            raise UsageError(f"{path}:{parts[key].line}: {cause}; is this a static Ansible inventory?")
        empty = Node(None, node.line)
        source.variables[name] |= _variables(path, parts.get("vars", empty))
        for pattern, host in _names(path, parts.get("hosts", empty), "hosts").items():
            variables = _variables(path, host)
            with at_line(path, host.line):
                source.add_hosts(name, pattern, variables, (path, host.line))
        for child, content in _names(path, parts.get("children", empty), "children").items():
            source.children[name].append(child)
            read_group(child, content)

    for group, content in _mapping(path, _parse(path, text), "an Ansible inventory").items():
        read_group(group, content)


def files_in(folder: Path) -> list[Path]:
    """Those of an inventory folder, in the order in which Ansible reads them."""

    def is_read(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        is_skipped = any(part.startswith(".") or part in _VARIABLE_FOLDERS for part in parts)
        return path.is_file() and not is_skipped and not path.name.endswith(_NOT_INVENTORIES)

    found = list(islice(folder.rglob("*"), _MOST_FILES + 1))
    if len(found) > _MOST_FILES:
        raise UsageError(f"{folder} holds more than {_MOST_FILES:,} files, which is the limit")
    return sorted(filter(is_read, found))


def read_folder(folder: Path, names: set[str]) -> dict[str, Variables]:
    """What group_vars or host_vars holds for each of the names. Files under Ansible Vault give one name."""
    found: dict[str, Variables] = defaultdict(dict)
    for entry in sorted(folder.glob("*")):
        name = entry.stem if entry.suffix in (".yml", ".yaml", ".json") else entry.name
        if name not in names:
            continue
        for path in sorted(entry.rglob("[!.]*")) if entry.is_dir() else [entry]:
            if path.is_file() and (path == entry or path.suffix in ("", ".yml", ".yaml", ".json")):
                text = read_text(path)
                is_sealed = text.startswith("$ANSIBLE_VAULT")
                found[name] |= {"ansible_vault": ""} if is_sealed else _variables(path, _parse(path, text))
    return found


def _expand(pattern: str) -> list[str]:
    """Ansible's names are only labels, and may hold what a host's name cannot."""
    if len(pattern) > _LONGEST_NAME:
        raise UsageError(f"a name is longer than {_LONGEST_NAME} characters, which is the limit")
    return list(spell_out(pattern.replace("[:", "[0:")))


def _words(line: str) -> list[str]:
    if len(line) > _LONGEST_LINE:
        raise UsageError(f"this line is longer than {_LONGEST_LINE:,} characters, which is the limit")
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        raise UsageError("a quote is never closed") from None


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError("expected name=value; put # before a title or a remark")
    return name.strip(), value.strip()


def _unquoted(value: str) -> str:
    quoted = re.fullmatch(r"""(?:"([^"]*+)"|'([^']*+)'|(\S++))\s*+(?:[#;].*)?""", value)
    return quoted[quoted.lastindex or 0] if quoted else value


def _parse(path: Path, text: str) -> Node:
    try:
        return parse(_TAG.sub("", text))
    except Malformed as error:
        raise UsageError(f"{path}:{error.line}: {error}") from None


def _mapping(path: Path, node: Node, what: str) -> dict[str, Node]:
    if node.value and not isinstance(node.value, dict):
        raise UsageError(f"{path}:{node.line}: expected `name: value` pairs for {what}{space_hint(node)}")
    return node.value if isinstance(node.value, dict) else {}


def _names(path: Path, node: Node, what: str) -> dict[str, Node]:
    is_one_name = node.value and isinstance(node.value, str)
    return {str(node.value): Node(None, node.line)} if is_one_name else _mapping(path, node, what)


def _variables(path: Path, node: Node) -> Variables:
    entries = _mapping(path, node, "variables").items()
    return {name: each.value if isinstance(each.value, str) else "" for name, each in entries}
