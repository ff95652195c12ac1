"""What a host's files let others do, or keep daemons from doing, beyond each file's own comparison."""

from collections.abc import Iterable, Iterator
from posixpath import dirname
from shlex import quote

from provision.engine.reasons import FileReason, WaitReason
from provision.engine.steps import FileChange, Wait
from provision.files.host_files import HostFiles
from provision.model.access import needed_by, shut_out
from provision.model.desired import Host
from provision.model.files import File, Folder


def open_folders(files: HostFiles, host: Host, managed: list[File]) -> Iterator[FileChange]:
    """Whoever can write to a folder can replace the keys and settings in it."""
    deployment = files.deployment
    for path, facts in files.facts.items():
        if facts.kind != "folder" or not facts.access.is_open_folder():
            continue
        if not managed or path in deployment.files or any(file.path == path for file in host.files):
            continue
        inside = [file for file in managed if _real_path(files, file).startswith(f"{path}/")]
        part = (inside or managed)[0].part
        closed = facts.access._replace(mode=facts.mode & ~0o022)
        was_closed = deployment.access_checked and any(file.path in deployment.files for file in inside)
        yield FileChange(
            host=host.name,
            path=path,
            part=part,
            action="access",
            reason=FileReason.SET_ACCESS,
            file=Folder(path=path, owner=closed.owner, group=closed.group, mode=closed.mode, part=part),
            access=(facts.access, closed),
            needs_consent=not was_closed and path not in deployment.approved,
        )


def _real_path(files: HostFiles, file: File) -> str:
    facts = files.facts.get(file.path)
    return facts.link if facts and facts.link else file.path


def unreadable(files: HostFiles, host: Host, settled: Iterable[File]) -> Iterator[Wait]:
    """A file that we leave as closed as we found it is of no use to a daemon that cannot read it."""
    seen = files.snapshot.facts[host.name]
    for file in settled:
        for user in shut_out(file, files.facts[file.path].access, host.files, seen.memberships):
            if user not in seen.missing_users:
                yield Wait(host.name, WaitReason.UNREADABLE, names=(user,), detail=quote(file.path))
        if seen.closed_folders:
            yield from _behind_closed_folders(files, host, file)


def _behind_closed_folders(files: HostFiles, host: Host, file: File) -> Iterator[Wait]:
    seen = files.snapshot.facts[host.name]
    for path, access in seen.closed_folders.get(dirname(_real_path(files, file)), {}).items():
        if path in files.facts:  # Its access is ours to set, and this run may have.
            access = files.facts[path].access
        for user in needed_by(file, host.files):
            if user not in seen.missing_users and access.lets_enter(user, seen.memberships) is False:
                yield Wait(host.name, WaitReason.CLOSED_FOLDER, names=(user,), detail=quote(path))
