"""What every command does about a state that may be an old one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from provision.state import ledger
from provision.state.backend import StateBackend
from provision.state.ledger import Copy, LocalCopy
from provision.state.records import Records
from provision.state.schema import LedgerEntry
from provision.state.store import State


def news_for(state: State, copy: Copy) -> dict[str, LedgerEntry]:
    known = set(state.table(ledger.TABLE, LedgerEntry))
    return {name: copy[name] for name in copy if name not in known}


def follow_ledger(state: State, copy: Copy, news: dict[str, LedgerEntry]) -> None:
    if not state.is_copy:
        ledger.keep(state, copy)
    if news:
        from provision.recovery.execute.ledger import catch_up

        catch_up(Records(state), news)


@contextmanager
def opened(backend: StateBackend, *, write: bool, recover: bool = False) -> Iterator[State]:
    """The state, brought up to date with this machine's copy of the ledger."""
    with ExitStack() as stack:
        state = stack.enter_context((backend.write if write else backend.read)(recover=recover))
        copy = LocalCopy(state.identity)
        if (news := news_for(state, copy)) and not write:
            state = stack.enter_context(backend.read())  # They may be those of a run that is under way.
        follow_ledger(state, copy, news)
        yield state
