"""Renders each host's changes, with what will be on record once they are made."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from itertools import islice

from provision.engine.run import Run
from provision.engine.steps import FileChange
from provision.files.contents import edit_for
from provision.files.host_files import HostFiles
from provision.files.wave_cache import WaveCache
from provision.model.errors import HostError
from provision.model.observed import Edit
from provision.model.value import Value, replace
from provision.state.records import copy_name
from provision.state.schema import Copy, FileRecord


class Item(Value, frozen=True):
    change: FileChange
    edit: Edit | None
    digest: str  # Of the file afterwards.
    record: FileRecord | None


Job = tuple[HostFiles, list[tuple[FileChange, Copy | None]]]
Rendered = tuple[str, list[Item]]


def rendered(run: Run, by_host: Mapping[str, list[FileChange]]) -> Iterator[Rendered]:
    """As they are asked for. A host whose files cannot be made fails, and is left out."""
    snapshot = run.snapshot()
    cache, tls = WaveCache(snapshot), run.desired.tls
    jobs = (
        (HostFiles(snapshot, cache, host), [(change, _original(run, change)) for change in changes])
        for host, changes in by_host.items()
    )
    if tls and tls.builder == "keytool" and not run.dry_run:
        results = _on_all_cores(jobs)
    else:
        results = (_render(job, run.dry_run) for job in jobs)
    for host, items in zip(by_host, results, strict=True):
        if isinstance(items, HostError):
            run.fail(host, str(items))
        else:
            yield host, items


def _on_all_cores(jobs: Iterator[Job]) -> Iterator[list[Item] | HostError]:
    """Only worth it where the work is another program's."""
    cores = os.cpu_count() or 1
    with ThreadPoolExecutor(cores) as threads:
        while share := list(islice(jobs, 4 * cores)):
            yield from list(threads.map(_render, share))


def _original(run: Run, change: FileChange) -> Copy | None:
    """What a removal may put back, and what a lost settings file is rebuilt on."""
    record = change.record
    if not (record and record.original and (change.file is None or record.kind == "settings")):
        return None
    names = (change.host, *run.deployment(change.host).former_names)
    copies = (run.records.copies.get(copy_name(name, change.path, record.original)) for name in names)
    return next(filter(None, copies), None)


def _render(job: Job, dry_run: bool = False) -> list[Item] | HostError:
    files, changes = job
    try:
        return [_item(files, change, original, dry_run) for change, original in changes]
    except HostError as error:
        return error


def _item(files: HostFiles, change: FileChange, original: Copy | None, dry_run: bool) -> Item:
    facts = files.facts.get(change.path)

    def result() -> tuple[Edit | None, str, FileRecord | None]:
        edit = edit_for(files, change, original, dry_run=dry_run)
        digest = (
            sha256(edit.content.value).hexdigest() if edit and edit.content else facts.digest if facts else ""
        )
        return edit, digest, change.record and replace(change.record, digest=digest)

    if change.part != "settings" or change.file is None or change.record is None:
        return Item(change, *result())
    # The planner gave like hosts one record for one result.
    inputs = id(change.file), id(change.record), id(facts), original and (original.content, original.access)
    return Item(change, *files.cache.once(inputs, result))
