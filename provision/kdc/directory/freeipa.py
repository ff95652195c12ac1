"""FreeIPA: `service/host` is a service, and a name without a host is a user."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager

from ldap3 import Connection
from ldap3.utils.dn import escape_rdn

from provision.kdc import common, marks
from provision.kdc.client import client_of
from provision.kdc.contract import Outcome
from provision.kdc.directory import ipa_api
from provision.kdc.directory.connection import LDAPS_PORT, admin_password, connected
from provision.kdc.directory.ipa_api import Call, Commands, Refused
from provision.kdc.foreign import ForeignKdc
from provision.model.desired import KdcSettings
from provision.model.errors import KdcError
from provision.model.kerberos import Abilities, KdcEntry, Key, Mark, Rekey
from provision.model.principal import Principal
from provision.model.value import Secret, Value, replace
from provision.state.records import Records
from provision.state.store import State

UNKNOWN_KVNO = 0
# A service's schema has no description. This attribute of every principal takes any DN, and all may read it.
SERVICE_MARK = "krbobjectreferences"
OUR_SURNAME = "Managed by provision"
KEYS_TAKEN = "disabled in FreeIPA, where `ipa-getkeytab` or `ipa service-del` ends that"
ENROLMENT = "in FreeIPA a host/ principal belongs to the machine's enrolment; set `host_principal: false`"


class Listing(Value, frozen=True):
    has_keys: bool
    keyed_at: str  # Stands for the keys, which FreeIPA may not let us see.
    is_others: bool  # A host, or a user that we did not add.
    mark: Mark | None
    description: str
    is_disabled: bool


class Issued(Value, frozen=True):
    """Keys that FreeIPA gave us once. It has no way to hand a user's keys out again."""

    keyed_at: str
    keys: tuple[Key, ...]


class FreeIpaKdc(ForeignKdc):
    abilities = Abilities(predictable=False, picks_enctypes=False)
    shows_kvnos = False

    def __init__(self, settings: KdcSettings, state: State) -> None:
        self._settings = settings
        self._commands = Commands(settings.options)
        self._state = state
        self._issued = state.table("freeipa", Issued)

    @property
    def identity(self) -> str:
        return f"freeipa {self._settings.realm}"

    def observe(self, principals: Collection[str]) -> dict[str, KdcEntry]:
        listed = self._list(principals)
        keyed = {name: listing for name, listing in listed.items() if listing.has_keys}
        disabled = {
            name: entry for name in listed.keys() - keyed if (entry := self._disabled(name, listed[name]))
        }
        if not keyed:
            return disabled
        with self._ldap() as ldap:
            keys = {name: self._keys(ldap, name, listing) for name, listing in keyed.items()}
        keys |= self._hidden_keys([name for name in keys if not keys[name]])
        return disabled | {
            name: replace(
                common.new_entry(keys[name]),
                locked=common.DISABLED if listing.is_disabled else "",
                requires_preauth=True,
                mark=listing.mark,
                changed_at=int(re.sub(r"\D", "", listing.keyed_at) or 0),
            )
            for name, listing in keyed.items()
        }

    def create(
        self, principals: Collection[str], enctypes: Sequence[int], mark: Mark | None = None
    ) -> Outcome:
        """An entry without keys is finished: an interrupted run, or an administrator, left it for us."""
        listed = self._list(principals)
        refused = {name: ENROLMENT for name in principals if _kind(name) == "host"}
        for name, each in listed.items():
            if each.has_keys or each.is_others or each.mark not in (None, mark):
                refused[name] = common.EXISTS
        missing = [name for name in principals if name not in refused and name not in listed]
        # A server may take no mark from this account.
        unmarked = (
            self._change({name: _adding(name, **_marking(name, mark)) for name in missing})
            if mark
            else missing
        )
        refused |= self._change({name: _adding(name) for name in unmarked})
        # An alias, or the same name in another case, is not ours to give keys to.
        present = self._list([name for name in principals if name not in refused])
        unlisted = [name for name in principals if name not in refused and name not in present]
        refused |= dict.fromkeys(unlisted, "FreeIPA keeps it under another name; user names are lower case")
        grants = [
            (command, name, {"user": [self._settings.options["user"]]})
            for name in present
            if _kind(name) == "service"
            for command in ("service_allow_create_keytab", "service_allow_retrieve_keytab")
        ]
        self._commands.run(grants)  # If they are refused, either the next step fails or we keep the keys.
        found = tuple(name for name in present if name in listed and listed[name].mark is None)
        return replace(self._give_keys(dict.fromkeys(present, enctypes), refused), found=found)

    def set_mark(self, principals: Collection[str], mark: Mark) -> Outcome:
        listed = self._list(principals)
        refused = {name: ENROLMENT for name in listed if _kind(name) == "host"}
        calls = {
            name: _call("mod", name, **_marking(name, mark, each.description))
            for name, each in listed.items()
            if name not in refused
        }
        return Outcome(refused | self._change(calls))

    def neighbours(self, principals: Collection[str]) -> set[Mark]:
        calls = [
            ("service_find", stem, {"all": True, "sizelimit": 0}) for stem in marks.service_stems(principals)
        ]
        entries = [each for answer in self._commands.run(calls) for each in answer.entries]
        ours = set(principals)
        return {
            mark for each in entries if ours.isdisjoint(each["krbprincipalname"]) and (mark := _mark_of(each))
        }

    def principals_of(self, services: Collection[str]) -> set[str] | None:
        answers = self._commands.run([("service_find", f"{each}/", {"sizelimit": 0}) for each in services])
        if any(answer.error for answer in answers):
            return None
        return {name for answer in answers for each in answer.entries for name in each["krbprincipalname"]}

    def rekey(self, changes: Sequence[Rekey]) -> Outcome:
        wanted = {change.principal: [key.enctype for key in change.keys] for change in changes}
        listed = self._list(wanted)
        refused = dict.fromkeys(wanted.keys() - listed.keys(), common.ABSENT)
        refused |= {name: KEYS_TAKEN for name, each in listed.items() if not each.has_keys}
        refused |= {name: ENROLMENT for name in wanted if _kind(name) == "host"}
        return self._give_keys({name: each for name, each in wanted.items() if name not in refused}, refused)

    def delete(self, principals: Collection[str]) -> Outcome:
        listed = self._list(principals)
        refused = {name: ENROLMENT for name in listed if _kind(name) == "host"}
        refused |= self._change({name: _call("del", name) for name in listed if name not in refused})
        with self._state.transaction():
            for name in set(principals) - refused.keys():
                self._issued.pop(name, None)
        return Outcome(refused)

    def people(self, names: Collection[str] | None) -> dict[str, KdcEntry]:
        if names is not None:
            listed = self._list(names)
            return {name: _person(each.is_disabled, each.mark) for name, each in listed.items()}
        (answer,) = self._commands.run([("user_find", "", {"all": True, "sizelimit": 0})])
        if answer.error or answer.truncated:
            raise KdcError(
                f"FreeIPA would not list users: {answer.error or 'there are too many'}. Use `ipa user-find`."
            )
        return {
            name: _person(_is_disabled(entry), _mark_of(entry))
            for entry in answer.entries
            for name in entry.get("krbcanonicalname", entry.get("krbprincipalname", []))[:1]
        }

    def set_enabled(self, principals: Collection[str], *, enabled: bool) -> Outcome:
        listed = self._list(principals)
        refused = {name: common.ABSENT for name in principals if name not in listed}
        verb = "enable" if enabled else "disable"
        refused |= self._change(
            {name: _call(verb, name) for name, each in listed.items() if each.is_disabled == enabled}
        )
        if enabled:
            refused |= self._change({name: _call("unlock", name) for name in listed if name not in refused})
        return Outcome(refused)

    def set_password(
        self, principal: str, password: Secret, enctypes: Sequence[int], *, must_change: bool = False
    ) -> None:
        raise KdcError(
            f"FreeIPA keeps a password for more than Kerberos. Set it with `ipa passwd {principal}`."
        )

    def _disabled(self, name: str, listing: Listing) -> KdcEntry | None:
        """`ipa service-disable` only takes the keys away, and new ones would undo it."""
        record = Records(self._state).principals.get(name)
        if record is None or record.released or not record.keys:
            return None
        entry = common.new_entry([replace(key, secret=None) for key in record.current])
        return replace(entry, requires_preauth=True, mark=listing.mark, locked=KEYS_TAKEN)

    def _ldap(self) -> AbstractContextManager[Connection]:
        options = self._settings.options
        suffix = ",".join(f"dc={escape_rdn(part)}" for part in self._settings.realm.lower().split("."))
        user = f"uid={escape_rdn(options['user'])},cn=users,cn=accounts,{suffix}"
        return connected(options["server"], int(options.get("ldap_port", LDAPS_PORT)), user, options)

    def _list(self, principals: Collection[str]) -> dict[str, Listing]:
        names = [name for name in principals if not common.guards_realm(name)]
        listed = {}
        for name, answer in zip(
            names, self._commands.run([_call("show", n, all=True) for n in names]), strict=True
        ):
            if answer.error_code == ipa_api.NOT_FOUND:
                continue
            entry = answer.entries[0] if answer.entries else {}
            if answer.error or "has_keytab" not in entry:
                raise KdcError(f"FreeIPA would not show {name}: {answer.error or 'its keys are not listed'}.")
            if entry.get("krbcanonicalname", entry.get("krbprincipalname")) == [name]:
                is_others = _kind(name) != "service" and entry.get("sn") != [OUR_SURNAME]
                listed[name] = Listing(
                    entry["has_keytab"],
                    str(entry.get("krblastpwdchange")),
                    is_others,
                    _mark_of(entry),
                    " ".join(entry.get("description", ())),
                    _is_disabled(entry),
                )
        return listed

    def _keys(self, ldap: Connection, name: str, listing: Listing) -> Sequence[Key]:
        try:
            return ipa_api.current_keys(ldap, name)
        except Refused as refusal:
            if not refusal.lacks_rights:
                raise KdcError(f"Cannot read the keys of {name}: {refusal}.") from None
        issued = self._issued.get(name)
        return issued.keys if issued and issued.keyed_at == listing.keyed_at else ()

    def _hidden_keys(self, names: Sequence[str]) -> dict[str, Sequence[Key]]:
        """With its kvno known, such a key can be found in a host's keytab."""
        if not names:
            return {}
        options, realm = self._settings.options, self._settings.realm
        with client_of(options["server"], realm) as client:
            if complaint := client.log_in(f"{options['user']}@{realm}", admin_password(options)):
                raise KdcError(f"Cannot log in to the KDC at {options['server']}: {complaint}")
            seen = client.ticket_keys(names)
        unknown = Key(UNKNOWN_KVNO, self._settings.enctypes[0], None)
        return {name: [seen.get(name, unknown)] for name in names}

    def _change(self, calls: Mapping[str, Call]) -> dict[str, str]:
        answers = zip(calls, self._commands.run(list(calls.values())), strict=True)
        return {name: f"FreeIPA answered: {answer.error}" for name, answer in answers if answer.error}

    def _give_keys(self, enctypes: Mapping[str, Sequence[int]], refused: dict[str, str]) -> Outcome:
        keys = {}
        if enctypes:
            with self._ldap() as ldap:
                for name, each in enctypes.items():
                    try:
                        keys[name] = ipa_api.new_keys(ldap, name, each)
                    except Refused as refusal:
                        refused[name] = str(refusal)
        listed = self._list(keys)
        with self._state.transaction():
            self._issued.update({name: Issued(listed[name].keyed_at, keys[name]) for name in listed})
        return Outcome(refused, keys)


def _is_disabled(entry: Mapping[str, object]) -> bool:
    return "true" in str(entry.get("nsaccountlock")).lower()  # A boolean, or LDAP's own list.


def _person(is_disabled: bool, mark: Mark | None) -> KdcEntry:
    return replace(common.new_entry(()), locked=common.DISABLED if is_disabled else "", mark=mark)


def _kind(principal: str) -> str:
    parts = Principal.of(principal)
    return "host" if parts.is_host else "user" if parts.is_user else "service"


def _call(verb: str, principal: str, **options: object) -> Call:
    kind = _kind(principal)
    key = principal if kind == "service" else Principal.of(principal).name.removeprefix("host/")
    return f"{kind}_{verb}", key, options


def _mark_of(entry: Mapping[str, object]) -> Mark | None:
    return marks.found_in(f"{entry.get(SERVICE_MARK)} {entry.get('description')}")


def _marking(principal: str, mark: Mark, description: str = "") -> dict[str, object]:
    if _kind(principal) == "service":
        return {"setattr": [f"{SERVICE_MARK}=cn={marks.text_of(mark)}"]}
    return {"setattr": [f"description={marks.description(mark, description)}"]}


def _adding(principal: str, **options: object) -> Call:
    if _kind(principal) == "service":  # The name may be a load balancer's, with no host entry.
        return _call("add", principal, force=True, skip_host_check=True, **options)
    return _call("add", principal, givenname=Principal.of(principal).name, sn=OUR_SURNAME, **options)
