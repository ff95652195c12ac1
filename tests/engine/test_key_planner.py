"""The key planner alone: one principal's next step, from a snapshot that is plain data."""

import pytest

from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import DAY, Scope, Snapshot
from provision.engine.steps import (
    ChangeKrbtgt,
    CreatePrincipal,
    DeletePrincipal,
    MarkPrincipal,
    PurgeKeys,
    SaveRecord,
    StageKeys,
    SwitchKeys,
    Wait,
)
from provision.kdc.marks import provisional_life
from provision.kerberos.plan import KeyPlanner
from provision.kerberos.retired_keys import all_retired
from provision.model.conventions import Conventions
from provision.model.desired import Desired, Host, KdcSettings
from provision.model.files import KeytabFile
from provision.model.kerberos import Abilities, KdcEntry, Key, Mark
from provision.model.observed import HostFacts
from provision.model.ssh_target import SshTarget
from provision.model.value import Secret, replace
from provision.state.schema import ClusterRecord, Deployment, PrincipalRecord, Rotation, StagedKeys, StateView

NAME, GONE, KRBTGT, TRUST = "etl@R", "old@R", "krbtgt/R@R", "krbtgt/R@CORP"
OURS, NEIGHBOURS, LOST = Mark("a1", "prod"), Mark("b2", "dev"), Mark("c3", "prod")
NOW = 1000.0


def key(kvno, enctype=18, life=0):
    return Key(kvno, enctype, Secret(bytes([kvno, life]) * 16))


def hidden(*keys):
    return tuple(replace(each, secret=None) for each in keys)


def entry(*keys, mark=OURS, **fields):
    return replace(KdcEntry(keys, DAY, 7 * DAY, mark=mark, changed_at=10 * keys[0].kvno), **fields)


def record(*keys, **fields):
    known = PrincipalRecord(True, keys, keyed_at=1, marked=True, changed_at=10 * keys[0].kvno if keys else 0)
    return replace(known, **fields)


def step(known, on_kdc, *, name=NAME, behind=frozenset(), deployment=None, **fields):
    keytab = KeytabFile(path="/k", owner="u", group="g", mode=0o400, part="keytabs", principals=(NAME,))
    hosts = {"h": Host("h", SshTarget("h"), (), (keytab,), ("h",))}
    snapshot = Snapshot(
        desired=Desired(
            KdcSettings("R", cluster="prod"), None, hosts, {NAME: ("h",)}, {}, {}, Conventions(), None
        ),
        state=StateView(
            ClusterRecord(predecessors=(LOST.state,)),
            {name: known} if known else {},
            {},
            {"h": deployment or Deployment()},
            {},
            {},
            {},
            identity=OURS.state,
        ),
        scope=Scope(),
        now=NOW,
        facts={"h": HostFacts({})},
        principals=(name,),
        kdc={name: on_kdc} if on_kdc else {},
        kdc_seen_at=NOW,
        abilities=Abilities(),
        lagging={},
    )
    return KeyPlanner(replace(snapshot, **fields), behind).next_step(name)


ONE, THREE, BRIDGE = key(1), key(3), key(2, 17)
ROTATING = record(ONE, rotation=Rotation(1))
STAGED = replace(ROTATING, staged=StagedKeys(Secret(b"p"), (BRIDGE,)))
SWITCHED = replace(STAGED, staged=replace(STAGED.staged, switched_at=NOW))
ROTATED = record(THREE, oldest_kvno=3, retired=all_retired(record(ONE)))
CLAIM = record(unconfirmed=True, marked=None)
RELEASED = record(ONE, released=True)
DELETED = replace(RELEASED, deleted_at=-DAY, access_ends=0, retired=all_retired(RELEASED))
HALF_MARKED = entry(ONE, mark=None, max_renewable_life=provisional_life(OURS))
TGT = record(*hidden(THREE), oldest_kvno=3)

STEPS = {
    "absent": (None, None, {}, CreatePrincipal, Reason.CREATE),
    "absent, with no holder up": (None, None, {"facts": {}}, None, None),
    "lost": (record(ONE), None, {}, CreatePrincipal, Reason.CREATE_AGAIN),
    "settled": (record(ONE), entry(ONE), {}, None, None),
    "found": (None, entry(ONE, mark=None), {}, SaveRecord, Reason.USE_EXISTING),
    "a lost state's": (None, entry(ONE, mark=LOST), {}, SaveRecord, Reason.USE_EXISTING),
    "found, key hidden": (None, entry(*hidden(ONE), mark=None), {}, Wait, WaitReason.FOUND_KEY_UNKNOWN),
    "adopted, key hidden": (record(keyed_at=0), entry(*hidden(ONE)), {}, Wait, WaitReason.KEY_UNKNOWN),
    "a neighbour's": (None, entry(ONE, mark=NEIGHBOURS), {}, Wait, WaitReason.A_NEIGHBOURS),
    "from before marks": (record(ONE, marked=None), entry(ONE, mark=None), {}, MarkPrincipal, Reason.MARK),
    "takes no mark": (record(ONE, marked=False), entry(ONE, mark=None), {}, None, None),
    "cluster renamed": (record(ONE), entry(ONE, mark=Mark(OURS.state)), {}, MarkPrincipal, Reason.MARK),
    "changed on the KDC": (record(ONE), entry(THREE), {}, SaveRecord, Reason.FOLLOW_KDC),
    "to rotate": (ROTATING, entry(ONE), {}, StageKeys, Reason.ROTATE_KEY),
    "holder down": (ROTATING, entry(ONE), {"facts": {}}, Wait, WaitReason.HOLDERS_BEHIND),
    "holder down, key stolen": (
        record(ONE, rotation=Rotation(1, True)),
        entry(ONE),
        {"facts": {}},
        StageKeys,
        Reason.ROTATE_KEY,
    ),
    "staged": (STAGED, entry(ONE), {}, SwitchKeys, Reason.SWITCH_KEY),
    "keytab behind": (STAGED, entry(ONE), {"behind": {("h", NAME)}}, Wait, WaitReason.HOLDERS_BEHIND),
    "command pending": (
        STAGED,
        entry(ONE),
        {"deployment": Deployment(pending_hooks=("hdfs",))},
        Wait,
        WaitReason.HOLDERS_BEHIND,
    ),
    "bundle undelivered": (STAGED, entry(ONE), {"delivered": False}, Wait, WaitReason.UNDELIVERED),
    "switch undone": (SWITCHED, entry(ONE), {}, SwitchKeys, Reason.SWITCH_KEY),
    "switch may be undone": (
        SWITCHED,
        entry(BRIDGE, ONE, requires_preauth=True),
        {},
        Wait,
        WaitReason.KEY_SETTLING,
    ),
    "replica behind": (
        SWITCHED,
        entry(BRIDGE, ONE),
        {"lagging": {NAME: "kdc2"}},
        Wait,
        WaitReason.REPLICA_BEHIND,
    ),
    "arrived": (
        record(THREE, ONE, rotation=Rotation(1)),
        entry(THREE, ONE),
        {},
        SaveRecord,
        Reason.FINISH_ROTATION,
    ),
    "old key needed": (record(THREE, ONE, retirements=((NOW + 1, 3),)), entry(THREE, ONE), {}, None, None),
    "old key due": (
        record(THREE, ONE, retirements=((NOW, 3),)),
        entry(THREE, ONE),
        {},
        SaveRecord,
        Reason.DROP_OLD_KEYS,
    ),
    "old key on the KDC": (ROTATED, entry(THREE, ONE), {}, PurgeKeys, Reason.PURGE_OLD_KEYS),
    "restored": (ROTATED, entry(ONE), {}, SaveRecord, Reason.RETIRED_KEY_BACK),
    "restored, from before marks": (ROTATED, entry(ONE, mark=None), {}, MarkPrincipal, Reason.MARK),
    "restored, same kvno": (
        ROTATED,
        entry(*hidden(THREE), changed_at=5),
        {},
        SaveRecord,
        Reason.RETIRED_KEY_BACK,
    ),
    "old key set again": (ROTATED, entry(replace(ONE, kvno=4)), {}, SaveRecord, Reason.RETIRED_KEY_BACK),
    "restored, not ours": (
        replace(ROTATED, owned=False, keys=(ONE,), changed_at=10),
        entry(ONE, mark=None),
        {},
        Wait,
        WaitReason.FOUND_KEY_BACK,
    ),
    "released": (RELEASED, entry(ONE), {"name": GONE}, DeletePrincipal, Reason.DELETE),
    "released, now a neighbour's": (
        RELEASED,
        entry(ONE, mark=NEIGHBOURS),
        {"name": GONE},
        SaveRecord,
        Reason.NO_LONGER_OURS,
    ),
    "deleted": (DELETED, None, {"name": GONE}, None, None),
    "deleted, and back": (DELETED, entry(*hidden(ONE)), {"name": GONE}, DeletePrincipal, Reason.DELETE_AGAIN),
    "deleted, a namesake": (
        DELETED,
        entry(*hidden(ONE), mark=None, changed_at=99),
        {"name": GONE},
        None,
        None,
    ),
    "krbtgt settled": (TGT, entry(*hidden(THREE)), {"name": KRBTGT}, None, None),
    "krbtgt to change": (
        replace(TGT, rotation=Rotation(3)),
        entry(*hidden(THREE)),
        {"name": KRBTGT},
        ChangeKrbtgt,
        Reason.SET_KEY,
    ),
    "krbtgt changed": (
        replace(TGT, rotation=Rotation(3)),
        entry(*hidden(key(4), THREE)),
        {"name": KRBTGT},
        SaveRecord,
        Reason.FINISH_ROTATION,
    ),
    "krbtgt's old key": (TGT, entry(*hidden(THREE, ONE)), {"name": KRBTGT}, PurgeKeys, Reason.PURGE_OLD_KEYS),
    "krbtgt restored": (TGT, entry(*hidden(ONE)), {"name": KRBTGT}, SaveRecord, Reason.RETIRED_KEY_BACK),
    "trust restored": (TGT, entry(*hidden(ONE)), {"name": TRUST}, Wait, WaitReason.TRUST_KEY_BACK),
}


@pytest.mark.parametrize(("known", "on_kdc", "options", "kind", "reason"), STEPS.values(), ids=STEPS)
def test_next_step(known, on_kdc, options, kind, reason):
    found = step(known, on_kdc, **options)
    assert (found and type(found), found and found.reason) == (kind, reason)


@pytest.mark.parametrize(
    ("known", "on_kdc", "is_ours"),
    [
        (CLAIM, entry(ONE), True),
        (CLAIM, HALF_MARKED, True),
        (CLAIM, entry(ONE, mark=None), False),
        (CLAIM, entry(ONE, mark=NEIGHBOURS), False),
        (CLAIM, replace(HALF_MARKED, mark=NEIGHBOURS), False),
        (None, entry(ONE), True),
        (record(ONE, owned=False), entry(ONE), True),
        (record(ONE), entry(ONE, mark=NEIGHBOURS), False),
        (record(ONE), entry(key(1, life=1), mark=None, changed_at=99), False),
        (record(ONE), entry(*hidden(ONE), mark=None, changed_at=99), False),
    ],
)
def test_whose_it_is(known, on_kdc, is_ours):
    settled = step(known, on_kdc).record
    assert (settled.owned, settled.unconfirmed) == (is_ours, False)


@pytest.mark.parametrize(("held", "is_urgent"), [((THREE, ONE), False), ((THREE,), True)])
def test_a_key_that_comes_back_goes_at_once_if_it_had_been_dropped(held, is_urgent):
    assert step(record(*held), entry(ONE)).record.rotation == Rotation(1, is_urgent, allow_gap=True)
