"""Checking keys that we were handed against the KDC, at the cost of at most one failed login for each."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from keystore import keytab
from provision.kdc.as_probe import CONNECTIONS, Unreachable, issuing
from provision.kdc.client import NotInstalled, client_of, configured_server
from provision.model.desired import KdcSettings
from provision.model.errors import KdcError
from provision.model.kerberos import Issuing, Key
from provision.model.value import Value
from provision.state.store import State

# Any other failure says nothing of the key: a name that may only receive tickets cannot log in.
WRONG_KEY = ("Preauthentication failed", "Password incorrect")


class Offer(Value, frozen=True):
    keys: tuple[Key, ...]
    changed_at: int  # When its files last changed, so that copying them in again has them tried again.


class Trial(Value, frozen=True):
    is_rejected: bool = False
    ticket_enctype: int | None = None
    obstacle: str = ""


class Trials:
    def __init__(self, settings: KdcSettings, state: State) -> None:
        self._settings = settings
        self._rejected = state.table("rejected-keys", Offer)
        self._made: dict[tuple[str, Offer], Trial] = {}
        self._is_reachable = True
        self._may_log_in = not state.is_copy  # A failure that is forgotten is repeated, up to a lock-out.

    @cached_property
    def server(self) -> str | None:
        return next(iter(self._settings.servers), None) or configured_server(self._settings.realm)

    def issued(self, principals: Collection[str]) -> dict[str, Issuing]:
        """Nothing if we cannot ask: the hosts need to reach the KDC, and this machine need not."""
        if self.server and self._is_reachable:
            try:
                return issuing(self.server, principals)
            except KdcError as error:
                if self._settings.servers and not isinstance(error, Unreachable):
                    raise
                self._is_reachable = False
        return {}

    def of(self, offers: Mapping[str, Offer]) -> dict[str, Trial]:
        if not self.server or not self._is_reachable:
            return {}
        rejected = [(name, offer) for name, offer in offers.items() if self._rejected.get(name) == offer]
        self._made |= dict.fromkeys(rejected, Trial(is_rejected=True))
        if self._may_log_in:
            self._make({name: offer for name, offer in offers.items() if (name, offer) not in self._made})
        return {name: self._made.get((name, offer), Trial()) for name, offer in offers.items()}

    def _make(self, fresh: Mapping[str, Offer]) -> None:
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            trials = threads.map(self._try, fresh, (offer.keys for offer in fresh.values()))
            for (name, offer), trial in zip(fresh.items(), trials, strict=True):
                self._made[name, offer] = trial
                if trial.is_rejected:
                    self._rejected[name] = offer
                elif name in self._rejected:
                    del self._rejected[name]

    def _try(self, name: str, keys: Sequence[Key]) -> Trial:
        assert self.server is not None
        entries = [keytab.Entry(name, key.kvno, key.enctype, key.secret.value) for key in keys if key.secret]
        with client_of(self.server, self._settings.realm) as client:
            try:
                if complaint := client.log_in_with_keys(name, entries):
                    return Trial(is_rejected=any(words in complaint for words in WRONG_KEY))
                ticket = client.ticket_keys([name]).get(name)
            except NotInstalled as error:
                return Trial(obstacle=str(error))
        return Trial(ticket_enctype=ticket.enctype if ticket else None)
