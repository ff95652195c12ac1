"""The script that looks at a host's files and accounts, and the reading of its answer."""

import hashlib
import re
import stat
from base64 import b64decode
from collections.abc import Iterator

from provision.hosts.script import (
    MAX_FILE_SIZE,
    account,
    by_folder,
    call,
    complaint,
    compose,
    garbled,
    raise_redirections,
)
from provision.model.errors import HostError
from provision.model.observed import FileFacts, HostFacts, Query
from provision.model.value import Secret, Value
from provision.transport.scratch import REMOVE_ABANDONED
from provision.transport.session import Result
from provision.transport.shell import lines_in, printable

_STAT = re.compile(
    r"stat (\d{1,20}):([0-9a-f]{1,4}):(\d{1,10}):(\d{1,10}):(\d{1,10}):passwd=([^:]*):group=([^:]*):(\./.*)"
)
_DIGEST = re.compile(r"digest ([0-9a-f]{64})  (\./.+)")


class _Stat(Value, frozen=True):
    size: int
    mode: int
    links: int
    uid: str
    owner: str
    group: str


class _Listing:
    """One folder's part of the answer, by file."""

    def __init__(self) -> None:
        self.stats: dict[str, _Stat] = {}
        self.digests: dict[str, str] = {}
        self.base64: dict[str, list[str]] = {}


def script_for(query: Query) -> bytes:
    return compose("observe", _steps(query))


def _steps(query: Query) -> Iterator[str]:
    yield REMOVE_ABANDONED
    for folder, paths in by_folder(query.paths).items():
        known = "".join(f"{query.paths[path]}  {file}\n" for file, path in paths.items() if query.paths[path])
        yield "echo folder"
        yield f"{call('enter', folder)} && {call('look', MAX_FILE_SIZE, known, *paths)}"
    yield call("missing_accounts", "passwd", *map(account, sorted(query.users)))
    yield call("missing_accounts", "group", *map(account, sorted(query.groups)))
    yield "echo done"


def facts_from(query: Query, result: Result) -> HostFacts:
    if result.status:
        raise HostError(f"could not look at its files: {complaint(result)}")
    lines = lines_in(result.stdout)
    folders = list(by_folder(query.paths).values())
    raise_redirections(lines, folders)
    if lines.count("folder") != len(folders) or lines[-2:] != ["done", ""]:
        raise garbled()
    files = {
        path: _file_facts(path, file, listing, query.paths[path])
        for paths, listing in zip(folders, _listings(lines), strict=True)
        for file, path in paths.items()
        if file in listing.stats
    }
    missing = {line for line in lines if line.startswith("missing ")}
    return HostFacts(
        files,
        frozenset(user for user in query.users if f"missing passwd {user}" in missing),
        frozenset(group for group in query.groups if f"missing group {group}" in missing),
    )


def _listings(lines: list[str]) -> list[_Listing]:
    listings: list[_Listing] = []
    content: list[str] = []
    for line in lines[:-2]:
        if line == "folder":
            listings.append(_Listing())
        elif listings and (found := _STAT.fullmatch(line)):
            size, mode, links, uid, gid, owner, group, file = found.groups()
            listings[-1].stats[file] = _Stat(
                int(size), int(mode, 16), int(links), uid, _name(owner, uid), _name(group, gid)
            )
        elif listings and (found := _DIGEST.fullmatch(line)):
            listings[-1].digests[found[2]] = found[1]
            content = listings[-1].base64[found[2]] = []
        elif " " not in line:
            content.append(line)
        elif not line.startswith("missing "):
            raise garbled()
    return listings


def _name(name: str, number: str) -> str:
    return number if name == "UNKNOWN" else printable(name)


def _file_facts(path: str, file: str, listing: _Listing, known: str | None) -> FileFacts:
    found = listing.stats[file]
    mode = stat.S_IMODE(found.mode)
    if stat.S_ISDIR(found.mode):
        return FileFacts(found.owner, found.group, mode, "", None, "folder")
    shown = printable(path)
    if not stat.S_ISREG(found.mode):
        raise HostError(f"{shown} is neither a file nor a folder. Move it away.")
    if found.size > MAX_FILE_SIZE:
        raise HostError(f"{shown} is larger than the limit of {MAX_FILE_SIZE >> 20} MiB. Move it away.")
    if file not in listing.digests or "./" not in listing.stats:
        raise garbled()
    folder = listing.stats["./"]
    if found.links > 1 and (folder.mode & 0o022 or folder.uid not in ("0", found.uid)):
        raise HostError(
            f"{shown} is a hard link in a folder that other users can write to. Replace it with a copy."
        )
    digest = listing.digests[file]
    if digest == known:
        return FileFacts(found.owner, found.group, mode, digest, None)
    try:
        content = b64decode("".join(listing.base64[file]), validate=True)
    except ValueError:
        raise garbled() from None
    if len(content) > MAX_FILE_SIZE or hashlib.sha256(content).hexdigest() != digest:
        raise HostError(f"{shown} changed while it was being read. Run the command again.")
    return FileFacts(found.owner, found.group, mode, digest, Secret(content))
