"""Turns a planned file change into the edit that a host is sent."""

from typing import Any, Literal

from keystore.errors import KeystoreError
from provision.engine.steps import FileChange
from provision.files.handler import Handler, rewritten
from provision.files.host_files import HostFiles, leads_to_system_store
from provision.files.kinds import handler_for, handler_on_record
from provision.formats.errors import FormatError
from provision.model.errors import HostError
from provision.model.observed import Edit, FileFacts
from provision.model.value import replace
from provision.state.schema import Copy


def edit_for(files: HostFiles, change: FileChange, original: Copy | None, *, dry_run: bool) -> Edit | None:
    """None if the host already has the result."""
    try:
        if change.file is None:
            return _removal(files, change, original)
        return _edit(handler_for(files, change.file), change, original, dry_run)
    except (KeystoreError, FormatError) as error:
        raise HostError(f"could not make {change.path}: {error}") from None


def _edit(handler: Handler[Any], change: FileChange, original: Copy | None, dry_run: bool) -> Edit:
    facts, private = handler.facts, change.record is not None and change.record.private
    access = change.access[1] if change.access else handler.access(private)
    if change.action == "write" and handler.kind != "folder":
        if facts is None and original and handler.keeps_access(private):
            access = original.access  # A lost file is rebuilt on that copy, with whatever secrets it holds.
        content = (handler.preview if dry_run else handler.render)(change, original)
        return replace(
            rewritten(change.path, facts, content, access), replaces_link=leads_to_system_store(facts)
        )
    acl = facts.acl if facts and not access.acl else ""
    drops_acl = facts is not None and any(
        a._replace(acl=acl).has_acl_in_effect for a in (facts.access, access)
    )
    action: Literal["folder", "access"] = "folder" if handler.kind == "folder" else "access"
    return Edit(
        action, change.path, facts.digest if facts else None, *access[:3], None, access.acl, drops_acl
    )


def _removal(files: HostFiles, change: FileChange, original: Copy | None) -> Edit | None:
    facts, record, host = (
        files.facts.get(change.path),
        change.record,
        files.snapshot.desired.hosts.get(files.host),
    )
    assert record is not None
    if facts is None or facts.kind != "file" or leads_to_system_store(facts):
        return None
    if host is None and record.kind == "whole":
        original = None  # A removed host must not get back an old key, which a CA of its own may vouch for.
    if original and record.kind == "settings":
        file = next((file for file in host.files if file.path == change.path), None) if host else None
        if record.private or (file and _has_their_access(handler_for(files, file), facts, original)):
            original = replace(original, **facts.access._asdict())
    return handler_on_record(record).remove(change.path, record, facts, original)


def _has_their_access(handler: Handler[Any], facts: FileFacts, original: Copy) -> bool:
    """A rollback undoes only what we did to a file's access."""
    if handler.keeps_access(private=False):
        return True
    return facts.access != handler.access() and original.access.widens(
        facts.access, handler.files.memberships
    )
