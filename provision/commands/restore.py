"""restore: puts a backup's state in place, and its inventory too if there is none."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

from provision.kdc.embedded.backend import FileKdc
from provision.model.desired import Desired
from provision.model.value import Value, replace
from provision.report.wording import moment
from provision.state.backend import StateBackend, name_to_keep_as
from provision.state.backups import Backup, check_is_backup, open_backup
from provision.state.database import key_file_of, new_image, rows_of, state_of
from provision.state.durable import write_whole
from provision.state.records import Records


class Restored(Value, frozen=True):
    key_file: Path | None
    ahead: Collection[str]  # Principals for which a running `kdc serve` has newer keys.


def read_backup(file: Path, passphrase: Callable[[], str]) -> Backup:
    content = file.read_bytes()
    check_is_backup(content, str(file))
    return open_backup(content, passphrase(), str(file))


def restore_files(saved: Backup, inventory: Path) -> Iterator[Path]:
    """Yields those that it wrote. The inventory is last, so a second run finishes one that was killed."""
    if inventory.exists():
        return
    (_, text), *others = saved.files.items()
    for path, content in [*((inventory.parent / name, each) for name, each in others), (inventory, text)]:
        if not path.exists() and path.resolve().is_relative_to(inventory.parent.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, content, 0o644)
            yield path


def restore_state(
    backend: StateBackend, desired: Desired, saved: Backup, consent: Callable[[str], None]
) -> Restored:
    """The state is marked before it is put in place, so it is never there unmarked."""
    with backend.locked():
        kept = name_to_keep_as() if backend.exists() else None
        if kept:
            consent(
                f"This replaces the state in {backend.name} with that of {moment(saved.made_at)}, and "
                f"keeps it as {kept}."
            )
        state = state_of(saved.rows)
        with closing(state.database):
            records = Records(state)
            records.note(f"restore the backup of {moment(saved.made_at)}")
            records.cluster = replace(records.cluster, restored=True)
            backend.put(new_image(saved.identity, rows_of(state)), keep_old_as=kept)
    with backend.write() as state:
        unwanted = [name for name in Records(state).principals if name not in desired.holders]
        return Restored(key_file_of(state), FileKdc(desired.kdc, state).serve_restored(unwanted))
