"""Turns a planned file change into the edit that a host is sent."""

from importlib import import_module

from keystore import keytab
from keystore.errors import KeystoreError
from provision.engine.steps import FileChange
from provision.files import keytab as keytabs
from provision.files.host_files import HostFiles, access_wanted, is_as_we_left_it
from provision.files.settings_merge import edited, values_in
from provision.formats import settings as formats
from provision.model.errors import HostError
from provision.model.files import (
    KEY_PASSWORD,
    KEYSTORE_PASSWORD,
    TRUSTSTORE_PASSWORD,
    File,
    Folder,
    KeystoreFile,
    KeytabFile,
    SettingsFile,
    TruststoreFile,
)
from provision.model.observed import Edit, FileFacts
from provision.model.value import Secret, replace
from provision.state.schema import Copy, FileRecord


def edit_for(files: HostFiles, change: FileChange, original: Copy | None) -> Edit | None:
    """None if the host already has the result."""
    facts = files.facts.get(change.path)
    try:
        if change.file is None:
            assert change.record is not None
            # A removed host must not get back an old key, which a CA of its own may still vouch for.
            restorable = (
                original
                if change.host in files.snapshot.desired.hosts or change.record.kind != "whole"
                else None
            )
            return (
                _removal(change.path, change.record, facts, restorable)
                if facts and facts.kind == "file"
                else None
            )
        edit = Edit(
            "access",
            change.path,
            facts.digest if facts else None,
            *access_wanted(change.file, facts, change.record),
        )
        if isinstance(change.file, Folder):
            return replace(edit, action="folder")
        if change.action == "access":
            return edit
        return replace(edit, action="write", content=Secret(_content(files, change, change.file, original)))
    except (KeystoreError, formats.FormatError) as error:
        raise HostError(f"could not make {change.path}: {error}") from None


def _content(files: HostFiles, change: FileChange, file: File, original: Copy | None) -> bytes:
    facts = files.facts.get(file.path)
    if isinstance(file, KeytabFile):
        entries, now = files.merged_keytab(file, keytabs.entries_of(facts) or []), int(files.snapshot.now)
        return keytab.encode(replace(entry, timestamp=entry.timestamp or now) for entry in entries)
    if isinstance(file, SettingsFile):
        is_readable = (
            values_in(file.syntax, file.path, facts, files.deployment.files.get(file.path)) is not None
        )
        # A lost or damaged file is rebuilt on what it held before our time.
        base = facts.content if facts and is_readable else original.content if original else None
        return edited(file, base.value if base else None, change.settings)
    if isinstance(file, KeystoreFile | TruststoreFile):
        return _store(files, file)
    return files.plain_content(file)


def _store(files: HostFiles, file: File) -> bytes:
    from keystore.credential import Credential

    tls, passwords = files.snapshot.desired.tls, files.passwords
    assert tls is not None
    builder = import_module("keystore.keytool" if tls.builder == "keytool" else "keystore.stores")
    if isinstance(file, TruststoreFile):
        # Java keeps one entry for each alias, so the alias has to tell certificates apart.
        trusted = {name[:32]: certificate for name, certificate in files.cache.trusted_on(files.host).items()}
        return bytes(builder.encode_truststore(tls.format, trusted, passwords[TRUSTSTORE_PASSWORD].text))
    assert files.leaf is not None
    credential = Credential(files.leaf.key.value, files.leaf.chain)
    both = passwords[KEYSTORE_PASSWORD].text, passwords[KEY_PASSWORD].text
    return bytes(builder.encode_keystore(tls.format, files.host, credential, *both))


def _removal(path: str, record: FileRecord, facts: FileFacts, original: Copy | None) -> Edit | None:
    write = Edit("write", path, facts.digest, facts.owner, facts.group, facts.mode)
    delete = Edit("delete", path, facts.digest)
    if record.kind == "keytab":
        theirs = [entry for entry in keytabs.entries_of(facts) or () if entry.principal not in record.ours]
        return replace(write, content=Secret(keytab.encode(theirs))) if theirs else delete
    untouched = is_as_we_left_it(facts, record) and (record.kind == "whole" or not record.edited)
    if untouched and original:
        return replace(
            write, owner=original.owner, group=original.group, mode=original.mode, content=original.content
        )
    if record.kind == "whole":
        return delete if untouched else None
    if facts.digest == record.original:
        return None
    if facts.content is None or values_in(record.syntax, path, facts, record) is None:
        return delete if record.original is None else None
    content = formats.edit(
        record.syntax, facts.content.value, dict.fromkeys(record.ours) | record.original_values
    )
    is_empty = record.original is None and (untouched or not formats.read(record.syntax, content))
    return delete if is_empty else replace(write, content=Secret(content))
