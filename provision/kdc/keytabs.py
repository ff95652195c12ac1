"""The `keytabs` back end: with no rights on the KDC, we ask for principals and are handed keytabs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from keystore import keytab
from keystore.enctypes import AES, name_of
from keystore.errors import KeystoreError
from provision.kdc import common
from provision.kdc.contract import Outcome
from provision.kdc.foreign import ForeignKdc
from provision.kdc.keytab_check import Offer, Trial, Trials
from provision.model.desired import KdcSettings
from provision.model.errors import KdcError, UsageError
from provision.model.kerberos import Abilities, Issuing, KdcEntry, Key, Mark, Rekey
from provision.model.value import Secret, replace
from provision.state.durable import write_whole
from provision.state.records import Records
from provision.state.store import State

REQUESTS = "principals-to-request.txt"
SUFFIXES = (".keytab", ".kt", ".ktab")
ASK_ADMINISTRATORS = "only the KDC's administrators can do that"

Sources = dict[Key, Path]


class KeytabsKdc(ForeignKdc):
    abilities = Abilities(creates=False, rekeys=False, predictable=False, picks_enctypes=False)
    identity = "keytabs"

    def __init__(self, settings: KdcSettings, state: State) -> None:
        self._settings = settings
        self._folder = Path(settings.options["folder"])
        self._records = Records(state).principals
        self._trials = Trials(settings, state)

    def observe(self, principals: Collection[str]) -> dict[str, KdcEntry]:
        return self._survey(principals)[0]

    def create(
        self, principals: Collection[str], enctypes: Sequence[int], mark: Mark | None = None
    ) -> Outcome:
        entries, faults = self._survey(principals)
        wanted, listing = sorted(set(principals) - entries.keys()), self._folder / REQUESTS
        if wanted:
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_whole(listing, "".join(f"{name}\n" for name in wanted).encode(), 0o644)
                if not (self._folder / ".gitignore").exists():
                    (self._folder / ".gitignore").write_text("*\n")
            except OSError as error:
                raise KdcError(f"Cannot write {listing}: {error.strerror}.") from None
        remedy = (
            f"send {listing} to the KDC's administrators, ask for {' and '.join(map(name_of, enctypes))} "
            "keys, put the keytabs in that folder, and apply again"
        )
        refused = {name: f"{faults.get(name, 'there is no keytab for it')}; {remedy}" for name in wanted}
        return Outcome(refused | dict.fromkeys(entries, common.EXISTS))

    def rekey(self, changes: Sequence[Rekey]) -> Outcome:
        reason = f"{ASK_ADMINISTRATORS}; put their new keytab in {self._folder}"
        return Outcome({change.principal: reason for change in changes})

    def delete(self, principals: Collection[str]) -> Outcome:
        return Outcome(dict.fromkeys(principals, ASK_ADMINISTRATORS))

    def people(self, names: Collection[str] | None) -> dict[str, KdcEntry]:
        raise KdcError(f"The keytabs back end cannot list or change people: {ASK_ADMINISTRATORS}.")

    def set_enabled(self, principals: Collection[str], *, enabled: bool) -> Outcome:
        return Outcome(dict.fromkeys(principals, ASK_ADMINISTRATORS))

    def set_password(
        self, principal: str, password: Secret, enctypes: Sequence[int], *, must_change: bool = False
    ) -> None:
        raise KdcError(f"The keytabs back end cannot set the password of {principal}: {ASK_ADMINISTRATORS}.")

    def _survey(self, principals: Collection[str]) -> tuple[dict[str, KdcEntry], dict[str, str]]:
        """The principals whose keys can be used, and what is wrong with the keytabs of the others."""
        found: defaultdict[str, Sources] = defaultdict(dict)
        for path, entry in _read_folder(self._folder):
            found[entry.principal].setdefault(Key(entry.kvno, entry.enctype, Secret(entry.key)), path)
        spellings = {name.lower(): name for name in found}
        names = [name for name in principals if not common.guards_realm(name)]
        issued, locks = self._trials.standing(
            [name for name in names if name in found or name in self._records]
        )
        faults = self._try_arrivals({name: self._relabelled(found[name]) for name in names if name in found})
        handed = {name: self._relabelled(found[name]) for name in names}
        offers = {}
        for name in names:
            if not (keys := self._newest(name, handed[name])):
                if other := spellings.get(name.lower()):
                    faults[name] = f"the keytab that came is for {other}, and case matters"
            elif fault := faults.get(name) or self._fault(keys, handed[name], issued.get(name)):
                faults[name] = fault
            else:
                offers[name] = _offer(keys, handed[name])
        doubtful = {
            name: offer
            for name, offer in offers.items()
            if name not in locks
            if not self._trials.has_proved(offer) or _differs(offer.keys[0].kvno, issued.get(name))
        }
        trials = self._trials.of(doubtful, [name for name, shown in issued.items() if shown.kvno])

        entries = {}
        for name, offer in offers.items():
            trial, shown = trials.get(name, Trial()), issued.get(name)
            keys, where = list(map(self._trials.relabelled, offer.keys)), _where(offer.keys, handed[name])
            if shown and _differs(keys[0].kvno, shown):
                faults[name] = f"it has kvno {keys[0].kvno} in {where}, but the KDC is at {shown.kvno}"
            elif trial.is_rejected:
                faults[name] = (
                    f"{self._trials.server} rejects its key in {where}, which is "
                    "tried again only if you copy it in again"
                )
            elif trial.ticket_enctype and all(key.enctype != trial.ticket_enctype for key in offer.keys):
                faults[name] = _lacks(trial.ticket_enctype, where)
            elif trial.obstacle and shown and not shown.kvno and self._is_new(name, offer):
                raise KdcError(trial.obstacle)
            else:
                first = trial.ticket_enctype or (shown.enctype if shown and shown.kvno else None)
                usable = common.new_entry(self._issuing_first(keys, first))
                entries[name] = replace(usable, locked=locks.get(name, ""))
        return entries, faults

    def _relabelled(self, sources: Sources) -> Sources:
        return {self._trials.relabelled(key): path for key, path in sources.items()}

    def _in_use(self, name: str) -> list[Key]:
        record = self._records.get(name)
        return list(map(self._trials.relabelled, record.current)) if record and record.keys else []

    def _try_arrivals(self, handed: Mapping[str, Sources]) -> dict[str, str]:
        """Tries a keytab that has just come with no higher kvno than the one in use, to learn its true kvno.

        If that is lower, it is a fault: hosts would go on trying the higher one, which their keytabs keep.
        """
        arrivals = {}
        for name, sources in handed.items():
            if not (in_use := self._in_use(name)):
                continue
            record = self._records[name]
            known = {key.secret for key in record.keys}
            last = max(sources, key=lambda key: (sources[key].stat().st_ctime_ns, key.kvno))
            if 0 < last.kvno <= in_use[0].kvno and last.secret not in known:
                keys = [key for key in sources if key.kvno == last.kvno and key.secret not in known]
                if (offer := _offer(keys, sources)).changed_at > record.keyed_at * 1e9:
                    arrivals[name] = offer
        return {
            name: f"{_where(arrivals[name].keys, handed[name])} shows that it was made anew, and its kvno "
            f"has to be raised above {self._in_use(name)[0].kvno}"
            for name, trial in self._trials.of(arrivals).items()
            if trial.ticket_enctype and trial.kvno and trial.kvno < self._in_use(name)[0].kvno
        }

    def _is_new(self, name: str, offer: Offer) -> bool:
        record = self._records.get(name)
        return record is None or set(record.keys).isdisjoint(offer.keys)

    def _newest(self, name: str, handed: Sources) -> list[Key]:
        """The state stands in for a keytab that was taken away after use, or replaced by an older one."""
        in_use = self._in_use(name)
        kvno = max((key.kvno for key in handed), default=None)
        if in_use and (kvno is None or 0 < kvno < in_use[0].kvno):
            return in_use
        return [key for key in handed if key.kvno == kvno]

    def _fault(self, keys: Sequence[Key], sources: Sources, issued: Issuing | None) -> str | None:
        kvno, enctypes = keys[0].kvno, {key.enctype for key in keys}
        where = _where(keys, sources)
        if len(enctypes) < len(keys):
            return f"there are different keys with kvno {kvno} in {where}"
        if enctypes.isdisjoint(AES.union(self._settings.enctypes)):
            return f"it has only {', '.join(map(name_of, sorted(enctypes)))} keys in {where}"
        if issued is None or not issued.kvno:  # A KDC that wants pre-authentication shows no ticket.
            return None
        if issued.enctype not in enctypes:
            return _lacks(issued.enctype, where)
        return None

    def _issuing_first(self, keys: Sequence[Key], enctype: int | None) -> list[Key]:
        first = (enctype,) if enctype else self._settings.enctypes
        return sorted(keys, key=lambda key: (key.enctype not in first, key.enctype not in AES, -key.enctype))


def _differs(kvno: int, issued: Issuing | None) -> bool:
    return bool(kvno and issued and issued.kvno and issued.kvno != kvno)


def _offer(keys: Sequence[Key], sources: Sources) -> Offer:
    changes = (sources[key].stat().st_ctime_ns for key in keys if key in sources)
    return Offer(tuple(keys), max(changes, default=0))


def _where(keys: Sequence[Key], sources: Sources) -> str:
    return " and ".join(sorted({sources[key].name for key in keys if key in sources})) or "the state"


def _lacks(enctype: int, where: str) -> str:
    return f"the KDC issues its tickets with {name_of(enctype)}, which is not in {where}"


def _read_folder(folder: Path) -> Iterator[tuple[Path, keytab.Entry]]:
    """A file counts if it starts like a keytab or is named like one. Covering letters are left alone."""
    for path in sorted(folder.rglob("[!.]*")):
        try:
            if not path.is_file():
                continue
            with path.open("rb") as file:
                start = file.read(1)
                if start == b"\x05" or path.suffix.lower() in SUFFIXES:
                    yield from ((path, each) for each in keytab.decode(start + file.read(keytab.MAX_BYTES)))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        except KeystoreError as error:
            raise UsageError(f"{path}: {error}. Remove it, or ask for it again as a binary file.") from None
