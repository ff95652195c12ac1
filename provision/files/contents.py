"""Turns a planned file change into the edit that a host is sent."""

from keystore.errors import KeystoreError
from provision.engine.steps import FileChange
from provision.files.host_files import HostFiles
from provision.files.kinds import handler_for, handler_on_record
from provision.formats.errors import FormatError
from provision.model.errors import HostError
from provision.model.observed import Edit
from provision.model.value import Secret, replace
from provision.state.schema import Copy


def edit_for(files: HostFiles, change: FileChange, original: Copy | None, *, dry_run: bool) -> Edit | None:
    """None if the host already has the result."""
    facts, record = files.facts.get(change.path), change.record
    assert record is not None
    try:
        if change.file is None:
            if facts is None or facts.kind != "file":
                return None
            # A removed host must not get back an old key, which a CA of its own may still vouch for.
            is_restorable = change.host in files.snapshot.desired.hosts or record.kind != "whole"
            remove = handler_on_record(record).remove
            return remove(change.path, record, facts, original if is_restorable else None)
        handler = handler_for(files, change.file)
        edit = Edit("access", change.path, facts.digest if facts else None, *handler.access(record.private))
        if handler.kind == "folder":
            return replace(edit, action="folder")
        if change.action == "access":
            return edit
        render = handler.preview if dry_run else handler.render
        return replace(edit, action="write", content=Secret(render(change, original)))
    except (KeystoreError, FormatError) as error:
        raise HostError(f"could not make {change.path}: {error}") from None
