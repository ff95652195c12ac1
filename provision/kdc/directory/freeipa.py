"""FreeIPA. It picks its own keys, and shows a service's to those with the right, but never a user's."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager

from ldap3 import Connection
from ldap3.utils.dn import escape_rdn

from provision.kdc import common, marks
from provision.kdc.client import client_of
from provision.kdc.contract import Outcome
from provision.kdc.directory import ipa_api, ipa_entries, ipa_names
from provision.kdc.directory.connection import LDAPS_PORT, admin_password, connected
from provision.kdc.directory.ipa_api import Call, Commands, Refused
from provision.kdc.directory.ipa_entries import Listing, adding, call, key_of, kind_of, marking, names_of
from provision.kdc.foreign import ForeignKdc
from provision.kdc.keytab_check import Offer, Trials
from provision.model.desired import KdcSettings
from provision.model.errors import KdcError
from provision.model.kerberos import Abilities, KdcEntry, Key, Mark, Rekey
from provision.model.value import Secret, Value, replace
from provision.state.records import Records
from provision.state.store import State

KEYS_TAKEN = f"{common.KEYS_REMOVED}, and `ipa-getkeytab` would give it new ones"
WRONG_KEY = (
    "FreeIPA rejects the key in its holders' keytabs. Put the current keytab on one of them, or "
    "`provision adopt` it and run `provision rotate keys --allow-gap` for it"
)
WHOLE = {"sizelimit": 0, "timelimit": 0}
ENROLMENT = "in FreeIPA a host/ principal belongs to the machine's enrolment; set `host_principal: false`"


class Issued(Value, frozen=True):
    """Keys that FreeIPA gave us once, or that have logged in. It never hands a user's keys out again."""

    keyed_at: str
    keys: tuple[Key, ...]


class FreeIpaKdc(ForeignKdc):
    abilities = Abilities(predictable=False, picks_enctypes=False, is_directory=True)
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
        listed = self._list(principals, with_policies=True)
        keys = self._keys({name: each for name, each in listed.items() if each.has_keys})
        unknown = common.placeholder(self._settings.enctypes)
        entries = {}
        for name, each in listed.items():
            if each.has_keys:
                entries[name] = replace(each.standing, keys=keys[name] or unknown, hides_kvno=not keys[name])
            elif each.had_keys or self._knows_keys_of(name):  # `ipa service-disable` only removes the keys.
                entries[name] = replace(each.standing, keys=unknown, is_keyless=True, locked=KEYS_TAKEN)
        return entries

    def create(
        self, principals: Collection[str], enctypes: Sequence[int], mark: Mark | None = None
    ) -> Outcome:
        """An entry that never had keys is finished: an interrupted run or an administrator left it."""
        refused = {name: cause for name in principals if (cause := ipa_names.fault(name))}
        refused |= {name: ENROLMENT for name in principals if kind_of(name) == "host"}
        listed = self._list(principals)
        for name, each in listed.items():
            if each.has_keys or each.had_keys or each.is_others or each.standing.mark not in (None, mark):
                refused[name] = common.EXISTS
        missing = [name for name in principals if name not in refused and name not in listed]
        # A server may take no mark from this account.
        unmarked = (
            self._change({name: adding(name, **marking(name, mark)) for name in missing}) if mark else missing
        )
        refused |= self._change({name: adding(name) for name in unmarked})
        wanted = [name for name in principals if name not in refused]
        found = tuple(name for name in wanted if name in listed and listed[name].standing.mark is None)
        return replace(self._give_keys(dict.fromkeys(wanted, enctypes), refused, found), found=found)

    def set_mark(self, principals: Collection[str], mark: Mark) -> Outcome:
        listed = self._list(principals)
        refused = {name: ENROLMENT for name in listed if kind_of(name) == "host"}
        calls = {
            name: call("mod", name, **marking(name, mark, each.description))
            for name, each in listed.items()
            if name not in refused and each.standing.mark != mark  # FreeIPA refuses a change that is none.
        }
        return Outcome(refused | self._change(calls))

    def neighbours(self, principals: Collection[str]) -> set[Mark]:
        calls = [("service_find", stem, {"all": True, **WHOLE}) for stem in marks.service_stems(principals)]
        entries = [each for answer in self._commands.run(calls) for each in answer.entries]
        ours = set(principals)
        others = (ipa_entries.standing_of(each) for each in entries if ours.isdisjoint(names_of(each)))
        return {each.mark for each in others if each.mark}

    def principals_of(self, services: Collection[str]) -> set[str] | None:
        answers = self._commands.run([("service_find", f"{each}/", WHOLE) for each in services])
        if any(answer.error or answer.truncated for answer in answers):
            return None
        return {name for answer in answers for each in answer.entries for name in names_of(each)}

    def lockout_policies(self, principals: Collection[str]) -> dict[str, str]:
        """Services have a policy of their own, with no lockout."""
        if not (users := [name for name in principals if kind_of(name) == "user"]):
            return {}
        (policy,) = self._commands.run([("pwpolicy_show", "global_policy", {})])
        return dict.fromkeys(users, ipa_entries.lockout_policy(policy))

    def try_keys(self, keys: Mapping[str, tuple[Key, ...]]) -> Outcome:
        listed, server = self._list(keys), self._settings.options["server"]
        offers = {name: Offer(keys[name], each.standing.changed_at) for name, each in listed.items()}
        refused = dict.fromkeys(keys.keys() - listed.keys(), common.ABSENT)
        for name, trial in Trials(replace(self._settings, servers=(server,)), self._state).of(offers).items():
            if trial.kvno is not None:
                self._issued[name] = Issued(listed[name].keyed_at, keys[name])
            elif trial.is_rejected:
                refused[name] = WRONG_KEY
            else:
                refused[name] = trial.obstacle or f"the KDC at {server} does not let it log in. See its log"
        return Outcome(refused)

    def rekey(self, changes: Sequence[Rekey]) -> Outcome:
        wanted = {change.principal: [key.enctype for key in change.keys] for change in changes}
        listed = self._list(wanted)
        refused = dict.fromkeys(wanted.keys() - listed.keys(), common.ABSENT)
        refused |= {name: KEYS_TAKEN for name, each in listed.items() if not each.has_keys}
        refused |= {name: ENROLMENT for name in wanted if kind_of(name) == "host"}
        return self._give_keys({name: each for name, each in wanted.items() if name not in refused}, refused)

    def delete(self, principals: Collection[str]) -> Outcome:
        listed = self._list(principals)
        refused = {name: ENROLMENT for name in listed if kind_of(name) == "host"}
        refused |= self._change({name: call("del", name) for name in listed if name not in refused})
        with self._state.transaction():
            for name in set(principals) - refused.keys():
                self._issued.pop(name, None)
        return Outcome(refused)

    def people(self, names: Collection[str] | None) -> dict[str, KdcEntry]:
        if names is not None:
            return {name: each.standing for name, each in self._list(names).items()}
        (answer,) = self._commands.run([("user_find", "", {"all": True, **WHOLE})])
        if answer.error or answer.truncated:
            raise KdcError(
                f"FreeIPA would not list users: {answer.error or 'there are too many'}. Use `ipa user-find`."
            )
        return {name: ipa_entries.standing_of(each) for each in answer.entries for name in names_of(each)[:1]}

    def set_enabled(self, principals: Collection[str], *, enabled: bool) -> Outcome:
        listed = self._list(principals)
        refused = {name: common.ABSENT for name in principals if name not in listed}
        due = [name for name, each in listed.items() if (each.standing.locked == common.DISABLED) == enabled]
        refused |= self._change({name: call("enable" if enabled else "disable", name) for name in due})
        if enabled:
            refused |= self._change({name: call("unlock", name) for name in listed if name not in refused})
        return Outcome(refused)

    def set_password(
        self, principal: str, password: Secret, enctypes: Sequence[int], *, must_change: bool = False
    ) -> None:
        raise KdcError(
            f"FreeIPA keeps a password for more than Kerberos. Set it with `ipa passwd {principal}`."
        )

    def _knows_keys_of(self, name: str) -> bool:
        record = Records(self._state).principals.get(name)
        return record is not None and bool(record.keys) and record.deleted_at is None

    def _ldap(self) -> AbstractContextManager[Connection]:
        options = self._settings.options
        suffix = ",".join(f"dc={escape_rdn(part)}" for part in self._settings.realm.lower().split("."))
        user = f"uid={escape_rdn(options['user'])},cn=users,cn=accounts,{suffix}"
        return connected(options["server"], int(options.get("ldap_port", LDAPS_PORT)), user, options)

    def _list(self, principals: Collection[str], *, with_policies: bool = False) -> dict[str, Listing]:
        """An alias, or the same name in another case, is another principal, and is left out."""
        names = [name for name in principals if not common.guards_realm(name)]
        users = [name for name in names if with_policies and kind_of(name) == "user"]
        answers = self._commands.run(
            [call("show", name, all=True) for name in names]
            + [("pwpolicy_show", "global_policy", {"user": key_of(name)}) for name in users]
        )
        listed, policies = {}, dict(zip(users, answers[len(names) :], strict=True))
        for name, answer in zip(names, answers, strict=False):
            if answer.error_code == ipa_api.NOT_FOUND:
                continue
            entry = answer.entries[0] if answer.entries else {}
            if answer.error or "has_keytab" not in entry:
                raise KdcError(f"FreeIPA would not show {name}: {answer.error or 'its keys are not listed'}.")
            if names_of(entry)[:1] == [name]:
                listed[name] = ipa_entries.listing_of(name, entry, policies.get(name))
        return listed

    def _keys(self, listed: Mapping[str, Listing]) -> dict[str, tuple[Key, ...]]:
        """Each one's current keys, or failing that their kvno and enctype, or failing that nothing."""
        if not listed:
            return {}
        with self._ldap() as ldap:
            keys = {name: self._known_keys(ldap, name, each) for name, each in listed.items()}
        if hidden := [name for name in keys if not keys[name]]:
            options, realm = self._settings.options, self._settings.realm
            with client_of(options["server"], realm) as client:
                if complaint := client.log_in(f"{options['user']}@{realm}", admin_password(options)):
                    raise KdcError(f"Cannot log in to the KDC at {options['server']}: {complaint}")
                keys |= {name: (key,) for name, key in client.ticket_keys(hidden).items()}
        return keys

    def _known_keys(self, ldap: Connection, name: str, listing: Listing) -> tuple[Key, ...]:
        try:
            return ipa_api.current_keys(ldap, name)
        except Refused as refusal:
            if not refusal.lacks_rights:
                raise KdcError(f"Cannot read the keys of {name}: {refusal}.") from None
        issued = self._issued.get(name)
        return issued.keys if issued and issued.keyed_at == listing.keyed_at else ()

    def _change(self, calls: Mapping[str, Call]) -> dict[str, str]:
        answers = zip(calls, self._commands.run(list(calls.values())), strict=True)
        return {name: f"FreeIPA answered: {answer.error}" for name, answer in answers if answer.error}

    def _give_keys(
        self, enctypes: Mapping[str, Sequence[int]], refused: dict[str, str], found: Collection[str] = ()
    ) -> Outcome:
        """The `found` may have been disabled without our seeing it, so we take no right to give them keys."""
        user, keys = self._settings.options["user"], {}
        services = [name for name in enctypes if kind_of(name) == "service"]
        # If these are refused, either the next step fails or the state keeps the keys.
        self._commands.run(
            [call("allow_retrieve_keytab", name, user=[user]) for name in services]
            + [call("allow_create_keytab", name, user=[user]) for name in services if name not in found]
        )
        if enctypes:
            with self._ldap() as ldap:
                for name, each in enctypes.items():
                    try:
                        keys[name] = ipa_api.new_keys(ldap, name, each)
                    except Refused as refusal:
                        remedy = _how_to_allow(name, user, name in found)
                        refused[name] = f"{refusal}. {remedy}" if refusal.lacks_rights else str(refusal)
        listed = self._list(keys)
        with self._state.transaction():
            self._issued.update({name: Issued(listed[name].keyed_at, keys[name]) for name in listed})
        return Outcome(refused, keys)


def _how_to_allow(principal: str, user: str, is_found: bool) -> str:
    if kind_of(principal) == "user":
        return f"Only members of `admins` may give a user keys, and {user} is not one"
    doubt = "It has no keys, and an administrator may have disabled it. " * is_found
    return (
        f"{doubt}To let {user} give it keys, run `ipa service-allow-create-keytab {principal} --users={user}`"
    )
