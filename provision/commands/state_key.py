"""rotate state-key: encrypts the state anew."""

from provision.model.passwords import check_passphrase
from provision.state.backend import StateBackend
from provision.state.database import key_file_of, new_image, rows_of
from provision.state.records import Records
from provision.state.store import State


def change_key(backend: StateBackend, state: State, passphrase: str) -> None:
    """With no passphrase, under a new key file. `state` is the back end's, open for writing."""
    if passphrase:
        check_passphrase(passphrase, "The new passphrase")
    old_key = key_file_of(state)
    Records(state).note("change the state's key")
    backend.put(new_image(state.identity, rows_of(state), passphrase=passphrase))
    if old_key:
        old_key.unlink()
