"""Keys of a settings file that become ours only where they are found unsafe."""

from collections.abc import Mapping

from provision.model.files import Setting, SettingsFile
from provision.model.value import replace
from provision.state.schema import FileRecord


def made_safe(file: SettingsFile, present: Mapping[str, str], record: FileRecord | None) -> SettingsFile:
    """The file with those keys too. Each stays ours, so that a rollback or `verify.accept` gives it back."""
    if not file.unsafe:
        return file
    held = [key for key in (record.ours if record else ()) if key not in file.settings]
    theirs = dict(present)
    for key in held:
        if record and (theirs.get(key) == record.merged.get(key) or key not in theirs):
            theirs.pop(key, None)
            theirs |= {key: record.original_values[key]} if key in record.original_values else {}
    added: dict[str, Setting] = {}
    for unsafe in file.unsafe:
        for key in (key for key, _ in unsafe.faults(theirs) if key not in file.left_alone):
            replaces = (theirs.get(key, "").strip(),)
            added[key] = Setting(unsafe.safe_value or "", merge="default", replaces=replaces)
        for key in set(unsafe.match.keys_in(theirs)).intersection(held, theirs):
            if not unsafe.match.fault(theirs[key]):  # Someone has since chosen a safe value of their own.
                added.setdefault(key, Setting(merge="replace"))
    return replace(file, settings=file.settings | added | file.settings) if added else file


def risks_closed(
    file: SettingsFile, present: Mapping[str, str], record: FileRecord | None, edits: Mapping[str, str | None]
) -> list[str]:
    """The risks that these edits close by changing a key that was not ours, and so need consent."""
    taken = edits.keys() - file.settings.keys() - {*(record.ours if record else ())}
    found = ((each.risk, key) for each in file.unsafe for key, _ in each.faults(present))
    return list(dict.fromkeys(risk for risk, key in found if key in taken))
