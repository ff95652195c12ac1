"""An old state, or a host's old disk, never brings a retired secret back or gives a thief a new one."""

from contextlib import suppress
from itertools import count

import pytest

from keystore.describing import describe
from provision.commands.remove_node import ReplaceNodes
from provision.commands.rotate_tls import RotatePasswords, RotateRoot, RotateSecrets
from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from provision.model.notice import is_notice, notice_file
from provision.model.value import replace
from provision.state import notice
from provision.state.database import empty_state
from provision.state.schema import LedgerEntry, Removal
from tests.engine.restoring import (
    COPIED_TO_NEW_MACHINE,
    NEW_MACHINE,
    RESTORES,
    SAME_MACHINE,
    WAYS,
    backup,
    bring_back,
    put_back,
)
from tests.engine.simulation import (
    ETL,
    H1,
    H2,
    H3,
    KEYSTORE,
    REALM,
    TRUSTSTORE,
    Cluster,
    Crash,
    Kdc,
    PickingKdc,
    accepts,
    chain_in,
    working_cluster,
)

ADMIN = "admin.sim.test"


class WithAdmin(Cluster):
    """Its first host has no principal of its own, only the superuser's and the one that all share."""

    def __init__(self, **sections):
        super().__init__(**sections)
        self.options = {host: {"roles": ["hdfs"]} for host in self.hosts}
        self.hosts.insert(0, ADMIN)
        self.options[ADMIN] = {"roles": ["hdfs-admin"]}
        assert self.apply().is_finished
        self.clock.sleep(3600)


def recovered(cluster):
    """`apply`, and then what it asks for if it refuses."""
    try:
        return cluster.apply()
    except ProvisionError as error:
        assert "--recover" in str(error)
        return cluster.apply(recover=True)


def stolen_after_a_backup(thief, way, **sections):
    cluster = WithAdmin(**sections)
    saved = backup(cluster)
    assert cluster.remove(thief, compromised=True).is_finished
    bring_back(cluster, saved, way)
    return cluster


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("thief", [ADMIN, H1])
@pytest.mark.parametrize(
    "options", [{}, {"tls": False}, {"kdc_kind": PickingKdc}], ids=["ca", "no tls", "ipa"]
)
def test_a_thief_gets_nothing_from_an_old_state(thief, way, options):
    cluster = stolen_after_a_backup(thief, way, **options)
    loot = dict(cluster.files[thief])
    assert "stolen" in recovered(cluster).failures[thief]
    assert "stolen" in cluster.apply(recover=True).failures[thief]
    assert cluster.files[thief] == loot
    # Nothing says that such a copy is old until some host has been asked.
    assert (thief in cluster.target.contacted) == (way == COPIED_TO_NEW_MACHINE)
    cluster.hosts.remove(thief)
    cluster.clock.sleep(2 * DAY)
    assert cluster.apply(consents=False).is_finished
    assert (cluster.faults(), cluster.logins(cluster.entries(thief))) == ([], set())
    assert {each.key for each in cluster.entries(thief)}.isdisjoint(each.key for each in cluster.entries(H2))


@pytest.mark.parametrize("way", [NEW_MACHINE, COPIED_TO_NEW_MACHINE])
@pytest.mark.parametrize("alone", ["the others are down", "--limit"])
def test_a_thiefs_own_word_settles_nothing(way, alone):
    cluster = stolen_after_a_backup(ADMIN, way, tls=False)
    loot = dict(cluster.files[ADMIN])
    cluster.down = set() if alone == "--limit" else {H1, H2, H3}
    with suppress(ProvisionError):
        assert not cluster.apply(limit=frozenset([ADMIN]) if alone == "--limit" else None).is_finished
    assert cluster.files[ADMIN] == loot


def test_with_every_notice_lost_the_kdc_still_shows_who_was_left_behind():
    cluster = stolen_after_a_backup(ADMIN, NEW_MACHINE, tls=False)
    for files in cluster.files.values():
        for path in list(filter(is_notice, files)):
            del files[path]
    loot = dict(cluster.files[ADMIN])
    for _ in range(2):
        assert list(cluster.apply().failures) == [ADMIN]
    assert cluster.files[ADMIN] == loot
    assert cluster.do(ReplaceNodes(hosts=(ADMIN,))).is_finished
    assert cluster.logins(cluster.entries(ADMIN)) == {ETL, f"hdfs@{REALM}"}


@pytest.mark.parametrize("has_key", [False, True])
def test_a_host_cannot_forge_a_notice_even_with_the_states_identity(has_key):
    cluster = working_cluster()
    state = cluster.records.state
    forgers = replace(state, ledger={"0": LedgerEntry(removal=Removal(H2, 0, stolen=True))})
    if not has_key:
        forgers = replace(forgers, cluster=replace(state.cluster, notice_key=None))
    cluster.put(H1, notice_file(cluster.desired.hosts[H1], "sim").path, notice.written(forgers))
    cluster.watching = False
    assert list(cluster.apply().failures) == ([H2] if has_key else [])


@pytest.mark.parametrize("way", RESTORES)
def test_new_hardware_under_a_stolen_name_stays_a_member(way):
    cluster = WithAdmin()
    saved, loot = backup(cluster), cluster.entries(H1)
    cluster.remove(H1, compromised=True)
    cluster.hosts.append(H1)
    cluster.files[H1].clear()
    assert cluster.do(ReplaceNodes(hosts=(H1,))).is_finished
    bring_back(cluster, saved, way)
    assert recovered(cluster).is_finished
    assert cluster.logins(cluster.entries(H1)) == {each.principal for each in loot}
    assert not cluster.logins(loot)


def everything_on(cluster, host):
    record = cluster.records.hosts[host]
    return {
        "keys": {each.key for each in cluster.entries(host)},
        "certs": {record.leaf.key},
        "passwords": set(record.passwords.values()),
        "secrets": {cluster.records.secrets[name] for name in record.secrets},
        "issuer": {chain_in(cluster.read(host, KEYSTORE))[1]},
        "root": {root.fingerprint for root in cluster.records.cluster.roots},
    }


ROTATIONS = {
    "keys": lambda cluster: cluster.rotate_keys(compromised=True),
    "certs": Cluster.rotate_certs,
    "passwords": lambda cluster: cluster.do(RotatePasswords()),
    "secrets": lambda cluster: cluster.do(RotateSecrets()),
    "issuer": Cluster.rotate_ca,
    "root": lambda cluster: cluster.do(RotateRoot(overlap_days=0, compromised=True)),
}


def rotated_after_a_backup(what):
    cluster = working_cluster(2, **({"hadoop": {}} if what == "secrets" else {}))
    cluster.watching = False
    saved, retired = backup(cluster), everything_on(cluster, H1)[what]
    disks = {host: dict(cluster.files[host]) for host in cluster.hosts}
    assert retired
    assert ROTATIONS[what](cluster).is_finished
    return cluster, saved, retired, disks


def check_stays_retired(cluster, what, retired):
    assert recovered(cluster).is_finished
    assert retired.isdisjoint(everything_on(cluster, H1)[what])
    cluster.clock.sleep(2 * DAY)
    cluster.excused.clear()
    assert cluster.faults() == []


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("what", ROTATIONS)
def test_what_was_rotated_after_the_backup_does_not_go_back(what, way):
    cluster, saved, retired, _ = rotated_after_a_backup(what)
    bring_back(cluster, saved, way)
    check_stays_retired(cluster, what, retired)


@pytest.mark.parametrize("what", ROTATIONS)
@pytest.mark.parametrize("with_the_state", [False, True])
def test_nor_does_it_with_the_hosts_disks(what, with_the_state):
    cluster, saved, retired, disks = rotated_after_a_backup(what)
    for host, disk in disks.items():
        put_back(cluster, host, disk)
    if with_the_state:
        bring_back(cluster, saved, SAME_MACHINE)
    check_stays_retired(cluster, what, retired)


@pytest.mark.parametrize("what", ["certs", "passwords", "secrets"])
def test_nor_to_a_host_that_has_lost_its_files(what):
    cluster, saved, retired, _ = rotated_after_a_backup(what)
    for path in [path for path in cluster.files[H1] if not path.endswith(".keytab")]:
        del cluster.files[H1][path]
    bring_back(cluster, saved, NEW_MACHINE)
    check_stays_retired(cluster, what, retired)


@pytest.mark.parametrize("way", [SAME_MACHINE, NEW_MACHINE])
def test_a_key_that_cannot_be_learned_yet_is_not_replaced_by_the_backups(way):
    cluster = working_cluster(kdc_kind=PickingKdc)
    cluster.watching, saved = False, backup(cluster)
    cluster.rotate_keys("etl", allow_gap=True)
    bring_back(cluster, saved, way)
    cluster.down.add(H3)
    assert not cluster.apply().is_finished
    assert ETL in cluster.logins(cluster.entries(H1))
    cluster.down.clear()
    assert cluster.apply().is_finished
    assert all(ETL in cluster.logins(cluster.entries(host)) for host in cluster.hosts)


@pytest.mark.parametrize("way", WAYS)
def test_the_newest_backup_changes_nothing(way):
    cluster = working_cluster()
    cluster.watching = False
    cluster.remove(H3, compromised=True)
    bring_back(cluster, backup(cluster), way)
    report = cluster.apply(consents=False)
    assert (report.is_finished, report.changes, report.steps) == (True, [], [])


@pytest.mark.parametrize("way", WAYS)
def test_an_issuer_made_and_retired_after_the_backup_is_on_the_revocation_list(way):
    cluster = working_cluster(2)
    saved, keystores = backup(cluster), []
    for _ in range(3):
        keystores.append(cluster.read(H1, KEYSTORE))
        cluster.rotate_ca()
    bring_back(cluster, saved, way)
    assert recovered(cluster).is_finished
    (root,) = cluster.records.cluster.roots
    serials = [f"{describe(chain_in(each)[1]).serial:x}" for each in (*keystores, cluster.read(H1, KEYSTORE))]
    assert [serial in dict(root.revoked) for serial in serials] == [True, True, True, False]
    assert not any(accepts(cluster.read(H2, TRUSTSTORE), each) for each in keystores)


@pytest.mark.parametrize("way", RESTORES)
def test_a_restore_and_its_recovery_killed_at_every_step(way):
    cluster = working_cluster(3, tls=False)
    saved = backup(cluster)
    cluster.watching = False
    cluster.remove(H3, compromised=True)
    newest, ledger, loot = backup(cluster), dict(cluster.ledger), dict(cluster.files[H3])
    for step in count():
        bring_back(cluster, newest, COPIED_TO_NEW_MACHINE)
        cluster.ledger, cluster.steps_left = dict(ledger), step
        with suppress(Crash):
            bring_back(cluster, saved, way)
            cluster.apply()
        was_killed, cluster.steps_left = cluster.steps_left is None, None
        assert list(cluster.apply().failures) == [H3], step
        assert (H3 in cluster.target.contacted, cluster.files[H3]) == (False, loot), step
        if not was_killed:
            break
    assert step > 5


@pytest.mark.parametrize("way", WAYS)
def test_a_thiefs_principals_are_deleted_again_after_the_state_and_then_the_kdc_come_back(way):
    cluster = WithAdmin()
    saved, dump, loot = backup(cluster), cluster.kdc.dump(), cluster.entries(H1)
    assert cluster.remove(H1, compromised=True).is_finished
    bring_back(cluster, saved, way)
    recovered(cluster)
    assert cluster.remove(H1).is_finished
    cluster.kdc.load(dump)
    assert cluster.logins(loot)
    assert cluster.apply(consents=False).is_finished
    assert not cluster.logins(loot)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kdc", [Kdc, PickingKdc])
def test_keys_do_not_go_back_when_the_kdc_is_as_old_as_the_state(way, kdc):
    cluster = Cluster(kdc_kind=kdc, tls=False)
    cluster.apply()
    saved, dump, old = backup(cluster), cluster.kdc.dump(), cluster.entries(H1)
    assert cluster.rotate_keys(compromised=True).is_finished
    bring_back(cluster, saved, way)
    cluster.kdc.load(dump)
    assert cluster.apply(consents=False).is_finished
    assert (cluster.logins(old), len(cluster.logins(cluster.entries(H1)))) == (set(), 4)


def test_a_recovery_with_no_backup_and_an_old_inventory_gives_a_thief_nothing():
    cluster = WithAdmin()
    assert cluster.remove(H1, compromised=True).is_finished
    loot = dict(cluster.files[H1])
    cluster.state, cluster.identity, cluster.ledger = empty_state(), "successor", {}
    cluster.hosts.append(H1)
    for recover in True, False:
        assert list(cluster.apply(recover=recover).failures) == [H1]
    assert cluster.remove(H1).is_finished
    assert (cluster.files[H1], cluster.logins(cluster.entries(H1))) == (loot, set())
