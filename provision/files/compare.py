"""Compares a host's file, by meaning, with what it should be."""

from typing import Literal

from keystore.fingerprint import fingerprint
from provision.engine.reasons import FileReason
from provision.engine.steps import FileChange
from provision.files import keytab as keytabs
from provision.files import settings_merge
from provision.files.host_files import (
    HostFiles,
    access_wanted,
    is_as_we_left_it,
    is_unread,
    ours_in,
    would_widen,
)
from provision.files.stores import Opened, opened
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
from provision.model.observed import FileFacts
from provision.model.value import EMPTY, Value, replace
from provision.state.schema import FileRecord, StateView


class Comparison(Value, frozen=True):
    """On content that we have not seen before."""

    right: bool
    foreign: bool = False  # Someone has put their own key in place of ours.
    merge: settings_merge.Merge | None = None

    @property
    def risk(self) -> FileReason | None:
        return self.merge.risk if self.merge else None


def _kind_of(file: File) -> Literal["keytab", "settings", "whole", "folder"]:
    if isinstance(file, KeytabFile):
        return "keytab"
    if isinstance(file, SettingsFile):
        return "settings"
    return "folder" if isinstance(file, Folder) else "whole"


def compare(files: HostFiles, file: File) -> FileChange | FileRecord:
    """The change that the file needs or, if it needs none, the record that it should have."""
    facts, record = files.facts.get(file.path), files.deployment.files.get(file.path)
    if file.part != "settings" or files.cache.once(id(file), lambda: _names_a_password(file)):
        return _compare(files, file, facts, record)
    # Like hosts share these very objects, which outlive the wave, and so can share the result.
    inputs = id(file), id(facts), id(record), files.deployment.approved.get(file.path)
    result = files.cache.once(inputs, lambda: _compare(files, file, facts, record))
    return replace(result, host=files.host) if isinstance(result, FileChange) else result


def _compare(
    files: HostFiles, file: File, facts: FileFacts | None, record: FileRecord | None
) -> FileChange | FileRecord:
    if facts and (facts.kind == "folder") != isinstance(file, Folder):
        raise HostError(f"{file.path} is a {facts.kind}; move it away, or choose another path")
    content_hash = files.content_hash(file)
    if facts and record and _is_known(file, facts, record, content_hash):
        comparison, after = Comparison(right=True), record
    elif is_unread(facts, record):
        return FileChange(
            host=files.host,
            path=file.path,
            part=file.part,
            action="write",
            reason=FileReason.UPDATE,
            unread=True,
        )
    else:
        comparison = _judge(files, file, facts, record, ready=content_hash is not None)
        after = _record_after(files, file, facts, record, content_hash or "", comparison)
    access = access_wanted(file, facts, after)
    found = facts and (facts.owner, facts.group, facts.mode)
    if facts and comparison.right and found == access:
        return after if after.digest == facts.digest else replace(after, digest=facts.digest)
    unapproved = facts is not None and files.deployment.approved.get(file.path) != facts.digest
    return FileChange(
        host=files.host,
        path=file.path,
        part=file.part,
        action="access" if facts and comparison.right else "write",
        reason=_reason(file, facts, record, comparison),
        file=file,
        record=after,
        settings=comparison.merge.edits if comparison.merge else EMPTY,
        diff=comparison.merge.diff if comparison.merge else (),
        access=(found, access) if found and found != access else None,
        needs_consent=unapproved and (record is None or comparison.foreign or bool(comparison.risk)),
        ready=content_hash is not None,
    )


def _is_known(file: File, facts: FileFacts, record: FileRecord, content_hash: str | None) -> bool:
    may_hold_secrets = isinstance(file, SettingsFile) and not (file.keep_access or record.private)
    is_unchanged = facts.digest == record.digest and content_hash == record.content_hash
    return is_unchanged and not (may_hold_secrets and would_widen(file, facts))


def _record_after(
    files: HostFiles,
    file: File,
    facts: FileFacts | None,
    record: FileRecord | None,
    content_hash: str,
    comparison: Comparison,
) -> FileRecord:
    before = record or FileRecord(file.part, _kind_of(file), original=facts.digest if facts else None)
    ours = ours_in(file)
    if isinstance(file, KeytabFile) and not before.clean_up:
        ours = tuple(dict.fromkeys(ours + before.ours))
    return replace(
        before,
        content_hash=content_hash,
        pending_digest="",
        ours=ours,
        edited=before.edited or bool(record and facts and not is_as_we_left_it(facts, record)),
        clean_up=False,
        private=comparison.merge is not None and comparison.merge.is_private,
        syntax=file.syntax if isinstance(file, SettingsFile) else "",
        original_values=(comparison.merge and comparison.merge.original_values) or EMPTY,
        merged=(comparison.merge and comparison.merge.merged) or EMPTY,
    )


def _judge(
    files: HostFiles, file: File, facts: FileFacts | None, record: FileRecord | None, ready: bool
) -> Comparison:
    if isinstance(file, SettingsFile):
        merge = settings_merge.merge(file, facts, record, files.passwords)
        return Comparison(right=ready and merge.is_right, merge=merge)
    if facts is None or isinstance(file, Folder):
        return Comparison(right=facts is not None)
    if isinstance(file, KeytabFile):
        present = keytabs.entries_of(facts)
        if present is None or not ready:
            return Comparison(right=False)
        wanted = files.merged_keytab(file, present)
        return Comparison(right=keytabs.same_entries(present, wanted))
    if facts.content is None or (record and facts.digest == record.digest):
        return Comparison(right=False)  # These are bytes that we know, and they mean something else.
    if isinstance(file, KeystoreFile):
        return _judge_keystore(files, facts)
    if isinstance(file, TruststoreFile):
        return _judge_truststore(files, facts, ready)
    return Comparison(right=ready and facts.content.value == files.plain_content(file))


def _judge_keystore(files: HostFiles, facts: FileFacts) -> Comparison:
    found = opened(facts, files.passwords.get(KEYSTORE_PASSWORD), files.passwords.get(KEY_PASSWORD))
    is_ours = bool(found.chains) and all(
        any(_is_our_anchor(files.snapshot.state, fingerprint(certificate)) for certificate in chain)
        for chain in found.chains
    )
    right = _is_in_format(files, found) and files.leaf is not None and found.chains == [files.leaf.chain]
    return Comparison(right, foreign=not (right or is_ours or found.damaged))


def _judge_truststore(files: HostFiles, facts: FileFacts, ready: bool) -> Comparison:
    found = opened(facts, files.passwords.get(TRUSTSTORE_PASSWORD))
    holds_it = not found.chains and set(found.trusted) == set(files.cache.trusted_on(files.host).values())
    return Comparison(right=ready and _is_in_format(files, found) and holds_it)


def _is_in_format(files: HostFiles, found: Opened) -> bool:
    tls = files.snapshot.desired.tls
    return found.unlocked and found.store is not None and tls is not None and found.store.format == tls.format


def _names_a_password(file: File) -> bool:
    return isinstance(file, SettingsFile) and any(setting.password for setting in file.settings.values())


def _is_our_anchor(state: StateView, name: str) -> bool:
    anchor = state.anchors.get(name)
    return anchor.kind != "inherited" if anchor else name in state.former_anchors


def _reason(
    file: File, facts: FileFacts | None, record: FileRecord | None, comparison: Comparison
) -> FileReason:
    if facts is None:
        return FileReason.CREATE_AGAIN if record and record.digest else FileReason.CREATE
    if comparison.right:
        return FileReason.SET_ACCESS
    if record is None or comparison.foreign:
        return FileReason.REPLACE_FOREIGN if _kind_of(file) == "whole" else FileReason.MERGE_INTO_FOREIGN
    return comparison.risk or (FileReason.UPDATE if is_as_we_left_it(facts, record) else FileReason.REPAIR)
