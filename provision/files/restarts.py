"""Daemons re-read keytabs and stores, but read settings and passwords only when they start."""

from collections.abc import Iterable

from provision.engine.reasons import FileReason
from provision.engine.steps import FileChange
from provision.model.desired import Desired
from provision.model.files import File, SettingsFile, TruststoreFile


def roles_to_restart(desired: Desired, changes: Iterable[FileChange]) -> dict[str, set[str]]:
    """By host. A role with a command of its own is left to that."""
    found: dict[str, set[str]] = {}
    for change in changes:
        if change.action == "access" or change.host not in desired.hosts:
            continue
        file = change.file or next(
            (f for f in desired.hosts[change.host].files if f.path == change.path), None
        )
        for role in file.roles if file and _is_read_at_start(desired, change, file) else ():
            if desired.roles[role].restart_order is not None and not desired.roles[role].on_change:
                found.setdefault(change.host, set()).add(role)
    return found


def _is_read_at_start(desired: Desired, change: FileChange, file: File) -> bool:
    if file.part == "settings":
        return True
    if not isinstance(file, SettingsFile) or change.record is None:
        return False
    if change.reason is FileReason.UPDATE:  # A new password or path.
        return True
    if change.record.original is None or change.record.edited:
        return False
    # Daemons that started on their own file, when it named no truststore, use the JVM's.
    truststores = [f.path for f in desired.hosts[change.host].files if isinstance(f, TruststoreFile)]
    return any(
        new in truststores and key not in change.record.original_values
        for key, new in change.settings.items()
    )
