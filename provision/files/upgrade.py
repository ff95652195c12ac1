"""Settings that an earlier release wrote. What this one would change in them needs consent."""

from provision.engine.reasons import FileReason
from provision.engine.steps import FileChange
from provision.files.host_files import HostFiles
from provision.model.files import File, SettingsFile
from provision.model.value import replace
from provision.state.schema import Deployment

EDITION = 2  # Goes up with each release whose playbooks give other settings for the same inventory.


def is_pending(deployment: Deployment) -> bool:
    is_old = deployment.settings_edition < EDITION
    return is_old and any(record.part == "settings" for record in deployment.files.values())


def is_addition(deployment: Deployment, file: File) -> bool:
    """A daemon's keytab or store that the earlier release did not give it. Only new settings name it."""
    is_new = file.part != "settings" and bool(file.roles) and file.path not in deployment.files
    return is_new and is_pending(deployment)


def is_withheld(deployment: Deployment, file: File) -> bool:
    return is_addition(deployment, file) and file.path not in deployment.approved


def unaffected(deployment: Deployment, managed: list[File]) -> list[File]:
    """The files that are kept up on a host that cannot take the upgrade yet."""
    return [file for file in managed if file.part != "settings" and not is_addition(deployment, file)]


def with_consent(
    files: HostFiles, deployment: Deployment, managed: list[File], changes: list[FileChange]
) -> tuple[Deployment, list[FileChange]]:
    if deployment.settings_edition >= EDITION:
        return deployment, changes
    has_settings = any(file.part == "settings" for file in managed)
    if has_settings and not (is_pending(files.deployment) and any(map(_writes_settings, changes))):
        return replace(deployment, settings_edition=EDITION), changes
    return deployment, [_asking(files, change) for change in changes]


def _writes_settings(change: FileChange) -> bool:
    return change.part == "settings" and change.action == "write"


def _asking(files: HostFiles, change: FileChange) -> FileChange:
    if change.file and is_withheld(files.deployment, change.file):
        return replace(change, needs_consent=True, withheld=True)
    facts = files.facts.get(change.path)
    is_edit = facts and change.reason in (FileReason.UPDATE, FileReason.REPAIR)
    # Other new files do nothing until an edit names them. This one the host's own settings call for.
    is_awaited = not facts and isinstance(change.file, SettingsFile) and change.file.only_if
    if not (_writes_settings(change) and (is_edit or is_awaited)):
        return change
    is_agreed = files.deployment.approved.get(change.path) == (facts.digest if facts else "")
    return replace(change, reason=FileReason.UPGRADE, needs_consent=not (is_agreed or change.unread))
