"""Compares a host's file, by meaning, with what it should be."""

from typing import Literal

from keystore.fingerprint import fingerprint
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
from provision.model.ledger import FileRecord, Ledger
from provision.model.observed import FileFacts
from provision.model.value import EMPTY, Value, replace
from provision.reconcile.planning import keytabs, settings
from provision.reconcile.planning.files import (
    HostFiles,
    access_wanted,
    is_as_we_left_it,
    is_unread,
    ours_in,
    would_widen,
)
from provision.reconcile.planning.stores import Opened, opened
from provision.reconcile.steps import FileChange


class Verdict(Value, frozen=True):
    """On content that we have not seen before."""

    right: bool
    foreign: bool = False  # Someone has put their own key in place of ours.
    merge: settings.Merge | None = None

    @property
    def risk(self) -> str:
        return self.merge.risk if self.merge else ""


def _kind_of(file: File) -> Literal["keytab", "settings", "whole", "folder"]:
    if isinstance(file, KeytabFile):
        return "keytab"
    if isinstance(file, SettingsFile):
        return "settings"
    return "folder" if isinstance(file, Folder) else "whole"


def compare(files: HostFiles, file: File) -> FileChange | FileRecord:
    """The change that the file needs or, if it needs none, the record that it should have."""
    facts, record = files.facts.get(file.path), files.delivery.files.get(file.path)
    if file.part != "settings" or files.common.once(id(file), lambda: _names_a_password(file)):
        return _compare(files, file, facts, record)
    # Like hosts share these very objects, which outlive the wave, and so can share the result.
    inputs = id(file), id(facts), id(record), files.delivery.approved.get(file.path)
    result = files.common.once(inputs, lambda: _compare(files, file, facts, record))
    return replace(result, host=files.host) if isinstance(result, FileChange) else result


def _compare(
    files: HostFiles, file: File, facts: FileFacts | None, record: FileRecord | None
) -> FileChange | FileRecord:
    if facts and (facts.kind == "folder") != isinstance(file, Folder):
        raise HostError(f"{file.path} is a {facts.kind}; move it away, or choose another path")
    meaning = files.meaning(file)
    if facts and record and _is_known(file, facts, record, meaning):
        verdict, after = Verdict(right=True), record
    elif is_unread(facts, record):
        return FileChange(
            host=files.host, path=file.path, part=file.part, action="write", summary="", unread=True
        )
    else:
        verdict = _judge(files, file, facts, record, ready=meaning is not None)
        after = _record_after(files, file, facts, record, meaning or "", verdict)
    access = access_wanted(file, facts, after)
    if facts and verdict.right and (facts.owner, facts.group, facts.mode) == access:
        return after if after.digest == facts.digest else replace(after, digest=facts.digest)
    unapproved = facts is not None and files.delivery.approved.get(file.path) != facts.digest
    return FileChange(
        host=files.host,
        path=file.path,
        part=file.part,
        action="access" if facts and verdict.right else "write",
        summary=_summary(file, facts, record, verdict),
        file=file,
        record=after,
        settings=verdict.merge.edits if verdict.merge else EMPTY,
        diff=(*_access_diff(facts, access, verdict), *(verdict.merge.diff if verdict.merge else ())),
        asks=unapproved and (record is None or verdict.foreign or bool(verdict.risk)),
        ready=meaning is not None,
    )


def _is_known(file: File, facts: FileFacts, record: FileRecord, meaning: str | None) -> bool:
    may_hold_secrets = isinstance(file, SettingsFile) and not (file.keep_access or record.private)
    is_unchanged = facts.digest == record.digest and meaning == record.meaning
    return is_unchanged and not (may_hold_secrets and would_widen(file, facts))


def _access_diff(facts: FileFacts | None, access: tuple[str, str, int], verdict: Verdict) -> list[str]:
    if facts is None or verdict.right or not facts.owner or (facts.owner, facts.group, facts.mode) == access:
        return []
    owner, group, mode = access
    return [
        f"~ owner and mode = {owner}:{group} {mode:04o}, was {facts.owner}:{facts.group} {facts.mode:04o}"
    ]


def _record_after(
    files: HostFiles,
    file: File,
    facts: FileFacts | None,
    record: FileRecord | None,
    meaning: str,
    verdict: Verdict,
) -> FileRecord:
    before = record or FileRecord(file.part, _kind_of(file), original=facts.digest if facts else None)
    ours = ours_in(file)
    if isinstance(file, KeytabFile) and not before.clean_up:
        ours = tuple(dict.fromkeys(ours + before.ours))
    return replace(
        before,
        meaning=meaning,
        incoming="",
        ours=ours,
        edited=before.edited or bool(record and facts and not is_as_we_left_it(facts, record)),
        clean_up=False,
        private=verdict.merge is not None and verdict.merge.is_private,
        syntax=file.syntax if isinstance(file, SettingsFile) else "",
        theirs=(verdict.merge and verdict.merge.theirs) or EMPTY,
        merged=(verdict.merge and verdict.merge.merged) or EMPTY,
    )


def _judge(
    files: HostFiles, file: File, facts: FileFacts | None, record: FileRecord | None, ready: bool
) -> Verdict:
    if isinstance(file, SettingsFile):
        merge = settings.merge(file, facts, record, files.passwords)
        return Verdict(right=ready and merge.is_right, merge=merge)
    if facts is None or isinstance(file, Folder):
        return Verdict(right=facts is not None)
    if isinstance(file, KeytabFile):
        present = keytabs.entries_of(facts)
        if present is None or not ready:
            return Verdict(right=False)
        wanted = files.merged_keytab(file, present)
        return Verdict(right=keytabs.same_entries(present, wanted))
    if facts.content is None or (record and facts.digest == record.digest):
        return Verdict(right=False)  # These are bytes that we know, and they mean something else.
    if isinstance(file, KeystoreFile):
        return _judge_keystore(files, facts)
    if isinstance(file, TruststoreFile):
        return _judge_truststore(files, facts, ready)
    return Verdict(right=ready and facts.content.value == files.plain_content(file))


def _judge_keystore(files: HostFiles, facts: FileFacts) -> Verdict:
    found = opened(facts, files.passwords.get(KEYSTORE_PASSWORD), files.passwords.get(KEY_PASSWORD))
    is_ours = bool(found.chains) and all(
        any(_is_our_anchor(files.world.ledger, fingerprint(certificate)) for certificate in chain)
        for chain in found.chains
    )
    right = _is_in_format(files, found) and files.leaf is not None and found.chains == [files.leaf.chain]
    return Verdict(right, foreign=not (right or is_ours or found.damaged))


def _judge_truststore(files: HostFiles, facts: FileFacts, ready: bool) -> Verdict:
    found = opened(facts, files.passwords.get(TRUSTSTORE_PASSWORD))
    holds_it = not found.chains and set(found.trusted) == set(files.common.trusted_on(files.host).values())
    return Verdict(right=ready and _is_in_format(files, found) and holds_it)


def _is_in_format(files: HostFiles, found: Opened) -> bool:
    tls = files.world.desired.tls
    return found.unlocked and found.store is not None and tls is not None and found.store.format == tls.format


def _names_a_password(file: File) -> bool:
    return isinstance(file, SettingsFile) and any(setting.password for setting in file.settings.values())


def _is_our_anchor(ledger: Ledger, name: str) -> bool:
    anchor = ledger.anchors.get(name)
    return anchor.kind != "inherited" if anchor else name in ledger.former_anchors


def _summary(file: File, facts: FileFacts | None, record: FileRecord | None, verdict: Verdict) -> str:
    owner, group, mode = access_wanted(file, facts, record)
    if facts is None:
        return "create again" if record and record.digest else "create"
    if verdict.right:
        return f"set {owner}:{group} {mode:04o}, from {facts.owner}:{facts.group} {facts.mode:04o}"
    if record is None or verdict.foreign:
        verb = "replace" if _kind_of(file) == "whole" else "merge into"
        return f"{verb} a file that provision did not write"
    return verdict.risk or (
        "update" if is_as_we_left_it(facts, record) else "repair content changed on the host"
    )
