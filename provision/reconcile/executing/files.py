"""Installs file changes: write them down, send them, and record what arrived."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Literal

from provision.model.ledger import Copy
from provision.model.observed import FileFacts, Order
from provision.model.value import EMPTY, replace
from provision.reconcile.executing.rendering import Item, Rendered, rendered
from provision.reconcile.planning.files import is_as_we_left_it
from provision.reconcile.planning.restarts import roles_to_restart
from provision.reconcile.session import Session
from provision.reconcile.steps import FileChange
from provision.state.records import copy_name

# Rendered files wait in memory until their batch is on record as installed.
BATCH_HOSTS = 1000
BATCH_BYTES = 64 * 2**20
FIRST_SHARE = 16


def install(session: Session, changes: Sequence[FileChange]) -> None:
    by_host = defaultdict(list)
    for change in changes:
        by_host[change.host].append(change)
    for _ in session.operator.track(_installing(session, by_host), "Installing files", len(by_host)):
        pass


def _installing(session: Session, by_host: Mapping[str, list[FileChange]]) -> Iterator[None]:
    waiting = rendered(session, by_host)
    for first in waiting:
        batch: dict[str, list[Item]] = {}
        for host, error in session.site.install(_orders(session, chain([first], waiting), batch)):
            if error:
                session.fail(host, str(error))
            yield
        with session.records.transaction():
            done = [host for host in batch if host in session.facts]
            for host in done:
                _record(session, host, batch[host])
            _note(session, [item.change for host in done for item in batch[host] if item.edit])


def _orders(session: Session, waiting: Iterator[Rendered], batch: dict[str, list[Item]]) -> Iterator[Order]:
    """Fills `batch` in growing shares, so that the first hosts work while the rest are rendered."""
    one_batch = _until_full(waiting)
    while share := dict(islice(one_batch, FIRST_SHARE + len(batch))):
        with session.records.transaction():
            for host, items in share.items():
                _write_down(session, host, items)
        batch.update(share)
        for host, items in share.items():
            if edits := tuple(item.edit for item in items if item.edit):
                yield Order(session.access(host), edits)


def _until_full(waiting: Iterator[Rendered]) -> Iterator[Rendered]:
    size = 0
    for host, items in islice(waiting, BATCH_HOSTS):
        yield host, items
        size += sum(len(item.edit.content.value) for item in items if item.edit and item.edit.content)
        if size >= BATCH_BYTES:
            return


def _write_down(session: Session, host: str, items: list[Item]) -> None:
    """A crash must leave no file of ours unrecorded, no replaced file uncopied, and no command forgotten."""
    delivery = session.delivery(host)
    files, hooks = dict(delivery.files), dict.fromkeys(delivery.pending_hooks)
    for item in items:
        change, before = item.change, delivery.files.get(item.change.path)
        facts = session.facts[host].files.get(change.path)
        if facts and item.edit and change.record:
            _keep_copy(
                session,
                change,
                facts,
                is_theirs=not is_as_we_left_it(facts, before) or facts.digest == change.record.original,
            )
        if change.file is None or change.record is None:
            continue
        after = change.record
        files[change.path] = replace(
            after,
            digest=facts.digest if facts and is_as_we_left_it(facts, before) else "",
            meaning="",
            incoming=item.digest,
            ours=tuple(dict.fromkeys([*after.ours, *(before.ours if before else ())])),
            theirs=(before.theirs if before else {}) | after.theirs,
            merged=after.merged | (before.merged if before else {}),
            clean_up=before is not None and before.clean_up,
        )
        if change.action == "write" and not session.scope.bundles:
            hooks |= dict.fromkeys(
                role for role in change.file.roles if session.desired.roles[role].on_change
            )
    session.records.deliveries[host] = replace(delivery, files=files, pending_hooks=tuple(hooks))
    if roles := roles_to_restart(session.desired, (item.change for item in items if item.edit)).get(host):
        session.records.restarts[host] = tuple(roles.union(session.records.restarts.get(host, ())))


def _keep_copy(session: Session, change: FileChange, facts: FileFacts, *, is_theirs: bool) -> None:
    if is_theirs and facts.content:
        copy = Copy(
            change.host, change.path, session.clock.now(), facts.owner, facts.group, facts.mode, facts.content
        )
        session.records.copies[copy_name(change.host, change.path, facts.digest)] = copy


def _record(session: Session, host: str, items: list[Item]) -> None:
    delivery = session.delivery(host)
    files, facts = dict(delivery.files), dict(session.facts[host].files)
    for item in items:
        path, edit, record = item.change.path, item.edit, item.record
        if item.change.file is None or record is None:
            del files[path]
        else:
            files[path] = record
        if edit and edit.action == "delete":
            del facts[path]
        elif edit and record:
            content = edit.content or (facts[path].content if path in facts else None)
            kind: Literal["file", "folder"] = "folder" if edit.action == "folder" else "file"
            kept = None if record.kind == "whole" else content
            facts[path] = FileFacts(edit.owner, edit.group, edit.mode, item.digest, kept, kind)
    approved = {
        path: digest
        for path, digest in delivery.approved.items()
        if all(i.change.path != path for i in items)
    }
    session.records.deliveries[host] = replace(delivery, files=files, approved=approved)
    session.learn(host, replace(session.facts[host], files=facts))


def _note(session: Session, changes: list[FileChange]) -> None:
    hosts = defaultdict(list)
    for change in changes:
        hosts[f"{change.path}: {change.summary}"].append(change.host)
        session.report.changes.append(replace(change, record=None, settings=EMPTY))
    for what, names in hosts.items():
        session.records.note(f"{what} (bundle)" if session.scope.bundles else what, names)
