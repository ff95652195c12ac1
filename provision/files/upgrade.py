"""Settings that an earlier release wrote. What this one would change in them needs consent."""

from provision.engine.reasons import FileReason
from provision.engine.steps import FileChange
from provision.files.host_files import HostFiles
from provision.model.files import File, SettingsFile
from provision.model.value import replace
from provision.state.schema import Deployment

EDITION = 1  # Goes up with each release whose playbooks give other settings for the same inventory.


def with_consent(
    files: HostFiles, deployment: Deployment, managed: list[File], changes: list[FileChange]
) -> tuple[Deployment, list[FileChange]]:
    if deployment.settings_edition >= EDITION or not any(file.part == "settings" for file in managed):
        return deployment, changes
    has_earlier = any(record.part == "settings" for record in files.deployment.files.values())
    if not (has_earlier and any(map(_writes_settings, changes))):
        return replace(deployment, settings_edition=EDITION), changes
    changes = [_asking(files, change) for change in changes]
    if any(each.reason is FileReason.UPGRADE and (each.needs_consent or each.unread) for each in changes):
        # A daemon's new files come with the settings that name them. Alone, they would run its `on_change`.
        changes = [each for each in changes if not _is_a_daemons_new_file(each)]
    return deployment, changes


def _is_a_daemons_new_file(change: FileChange) -> bool:
    is_new = change.reason is FileReason.CREATE and change.part != "settings"
    return is_new and change.file is not None and bool(change.file.roles)


def _writes_settings(change: FileChange) -> bool:
    return change.part == "settings" and change.action == "write"


def _asking(files: HostFiles, change: FileChange) -> FileChange:
    facts = files.facts.get(change.path)
    is_edit = facts and change.reason in (FileReason.UPDATE, FileReason.REPAIR)
    # Other new files do nothing until an edit names them. This one the host's own settings call for.
    is_awaited = not facts and isinstance(change.file, SettingsFile) and change.file.only_if
    if not (_writes_settings(change) and (is_edit or is_awaited)):
        return change
    is_agreed = files.deployment.approved.get(change.path) == (facts.digest if facts else "")
    return replace(change, reason=FileReason.UPGRADE, needs_consent=not (is_agreed or change.unread))
