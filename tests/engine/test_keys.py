import pytest

from keystore import keytab
from provision.engine.reasons import WaitReason
from provision.engine.snapshot import DAY
from provision.report.status import status
from tests.engine.simulation import CONF, ETL, H1, H2, H3, REALM, SHARED_KEYTAB, Cluster, working_cluster


def held(cluster, host, principal=ETL):
    return sorted({(e.kvno, e.enctype) for e in cluster.entries(host) if e.principal == principal})


def kvno(cluster, principal=ETL):
    return cluster.kdc.entry(principal).keys[0].kvno


def test_old_keys_stay_for_the_longest_ticket_life_and_no_longer():
    cluster = working_cluster()
    cluster.rotate_keys()
    cluster.clock.sleep(DAY + 200)
    cluster.apply()
    assert held(cluster, H1) == [(1, 18), (2, 17), (3, 18)]
    cluster.clock.sleep(200)
    cluster.apply()
    assert held(cluster, H1) == [(3, 18)]
    assert len(cluster.kdc.entry(ETL).keys) == 1


def test_a_principal_with_both_sha1_types_crosses_by_sha2():
    cluster = working_cluster(kdc={"backend": "kadmin.local", "enctypes": ["aes256-cts", "aes128-cts"]})
    assert cluster.rotate_keys("etl").is_finished
    assert held(cluster, H1) == [(1, 17), (1, 18), (2, 20), (3, 17), (3, 18)]


def test_another_bridge_is_taken_where_the_first_is_forbidden():
    cluster = working_cluster()
    cluster.target.forbidden[H2] = {17: "permitted_enctypes"}
    assert cluster.rotate_keys().is_finished
    assert (2, 20) in held(cluster, H1)
    assert (2, 17) in held(cluster, H1, f"hdfs/{H1}@{REALM}")


def test_session_enctypes_are_widened_on_the_bridge_only():
    cluster = working_cluster()
    seen, rekey = [], cluster.kdc.rekey
    cluster.kdc.rekey = lambda changes: seen.append(changes[0].attributes.session_enctypes) or rekey(changes)
    cluster.rotate_keys("etl")
    assert seen == ["aes256-cts-hmac-sha1-96,aes128-cts-hmac-sha1-96", ""]


def test_a_host_that_is_down_holds_up_only_the_keys_that_it_has():
    cluster = working_cluster()
    cluster.down.add(H3)
    assert not cluster.rotate_keys().is_finished
    assert (kvno(cluster, f"hdfs/{H1}@{REALM}"), kvno(cluster, f"hdfs/{H3}@{REALM}"), kvno(cluster)) == (
        3,
        1,
        1,
    )
    unfinished = {line.subject: line.text for line in status(cluster.desired, cluster.records, 0).unfinished}
    assert unfinished[ETL] == f"rotation waits for {H3}"
    cluster.down.clear()
    assert cluster.apply(consents=False).is_finished
    assert kvno(cluster) == 3
    assert status(cluster.desired, cluster.records, 0).unfinished == []


def test_offline_lets_the_rest_go_ahead_and_catches_up():
    cluster = working_cluster()
    cluster.offline.add(H3)
    cluster.excused.add(H3)
    cluster.target.contacted.clear()
    assert cluster.rotate_keys().is_finished
    assert cluster.rotate_ca().is_finished
    assert (kvno(cluster), H3 in cluster.target.contacted) == (3, False)
    cluster.offline.clear()
    assert cluster.apply(consents=False).is_finished
    cluster.clock.sleep(60)
    cluster.tickets.clear()
    assert (cluster.excused, cluster.faults()) == (set(), [])
    assert kvno(cluster, f"hdfs/{H3}@{REALM}") == 3


def test_a_maximum_key_age_rotates_unasked():
    cluster = working_cluster(kdc={"backend": "kadmin.local", "max_key_age": "30d"})
    cluster.clock.sleep(29 * DAY)
    cluster.apply(consents=False)
    assert kvno(cluster) == 1
    cluster.clock.sleep(DAY)
    assert cluster.apply(consents=False).is_finished
    assert kvno(cluster) == 3


def test_changes_that_the_kdc_silently_undoes_are_made_again():
    cluster = working_cluster()
    copy = cluster.entries(H2)
    cluster.kdc.undoes = 5
    assert cluster.remove(H2).is_finished
    assert (cluster.kdc.undoes, cluster.logins(copy)) == (0, set())


def test_a_deletion_that_is_undone_later_is_repeated_but_a_namesake_is_spared():
    cluster = working_cluster()
    name = f"hdfs/{H2}@{REALM}"
    keys = cluster.kdc.entry(name).keys
    cluster.remove(H2)
    cluster.kdc.restore({name: keys})
    cluster.apply(consents=False)
    assert cluster.kdc.entry(name) is None
    cluster.kdc.create([name], [18])
    cluster.apply(consents=False)
    assert cluster.kdc.entry(name) is not None


def test_a_change_that_never_holds_ends_in_a_failure():
    cluster = working_cluster()
    cluster.kdc.undoes = 1000
    assert "keeps changing back" in cluster.rotate_keys("etl").failures[ETL]


@pytest.mark.parametrize(("compromised", "kvno_after"), [(False, 1), (True, 2)])
def test_only_a_stolen_key_is_changed_before_a_replica_has_vouched_for_the_bridge(compromised, kvno_after):
    cluster = working_cluster(kdc={"backend": "kadmin.local", "servers": ["replica.sim.test"]})
    cluster.kdc.issuing = lambda server, principals: {}
    assert not cluster.rotate_keys("etl", compromised=compromised).is_finished
    assert kvno(cluster) == kvno_after


def test_a_vanished_host_needs_consent_and_is_not_stranded_meanwhile():
    cluster = working_cluster()
    copy = cluster.entries(H2)
    cluster.hosts.remove(H2)
    assert cluster.apply(limit=frozenset([H1])).is_finished
    assert cluster.apply(consents=False).waits[0].reason is WaitReason.REMOVAL_UNAGREED
    cluster.rotate_keys("etl")
    assert len(cluster.logins(copy)) == 4
    assert cluster.apply().is_finished
    assert (cluster.logins(copy), cluster.files[H2]) == (set(), {})


def test_a_dead_host_can_be_removed_and_can_come_back():
    cluster = working_cluster()
    cluster.down.add(H2)
    report = cluster.remove(H2)
    assert report.is_finished
    assert report.notes[0] == f"{H2} still has provision's files: no route."
    assert cluster.logins(cluster.entries(H2)) == set()
    cluster.down.clear()
    cluster.hosts.append(H2)
    cluster.excused.add(H2)
    assert cluster.apply().is_finished
    assert len(cluster.logins(cluster.entries(H2))) == 4


def test_taking_a_role_off_removes_only_our_part():
    cluster = working_cluster(groups={"a": {"hosts": [H1, H2, H3], "roles": ["hdfs", "mapred"]}})
    path, theirs = f"{CONF}/mapred.keytab", keytab.Entry(f"backup@{REALM}", 7, 18, bytes(32))
    cluster.watching = False
    cluster.put(
        H2, path, keytab.encode([*keytab.decode(cluster.read(H2, path)), theirs]), "mapred", mode=0o400
    )
    cluster.sections["groups"] = {
        "a": {"hosts": [H1, H3], "roles": ["hdfs", "mapred"]},
        "b": {"hosts": [H2], "roles": ["hdfs"]},
    }
    assert not cluster.apply(consents=False).is_finished
    assert cluster.kdc.entry(f"mapred/{H2}@{REALM}")
    assert cluster.apply().is_finished
    assert keytab.decode(cluster.read(H2, path)) == [theirs]
    assert cluster.kdc.entry(f"mapred/{H2}@{REALM}") is None
    assert kvno(cluster, f"host/{H2}@{REALM}") == 1


def test_a_principal_taken_out_of_a_keytab_is_rotated_for_its_other_holders():
    def keytabs(second):
        return [
            {"path": SHARED_KEYTAB, "principals": ["etl", "report"], "hosts": [H1]},
            {"path": SHARED_KEYTAB, "principals": second, "hosts": [H2]},
        ]

    cluster = working_cluster(keytabs=keytabs(["etl", "report"]))
    cluster.sections["keytabs"] = keytabs(["report"])
    cluster.watching = False
    assert cluster.apply().is_finished
    assert (held(cluster, H2), kvno(cluster), kvno(cluster, f"report@{REALM}")) == ([], 3, 1)
    assert not cluster.plan().differs


def test_a_removal_that_leaves_a_found_principal_alive_says_so_until_it_is_adopted():
    cluster = Cluster()
    own = f"host/{H2}@{REALM}"
    cluster.kdc.create([own, ETL], [18])
    cluster.apply()
    copy = cluster.entries(H2)
    report = cluster.remove(H2)
    assert not report.is_finished
    assert set(report.revocations[0].not_ours) == cluster.logins(copy) == {own, ETL}
    assert {line.subject for line in status(cluster.desired, cluster.records, 0).unfinished} == {own, ETL}
    cluster.adopt(own, ETL)
    assert cluster.apply(consents=False).is_finished
    assert cluster.logins(copy) == set()


def test_commands_run_in_batches_and_stop_at_the_first_failure():
    cluster = working_cluster(4, roles={"hdfs": {"on_change": {"command": "restart", "batch": 2}}})
    first, second = cluster.hosts[:2], cluster.hosts[2:]
    assert cluster.target.commands == [first, second]
    cluster.target.commands.clear()
    cluster.apply()
    assert cluster.target.commands == []
    cluster.target.failing_commands.add(H2)
    assert H2 in cluster.rotate_certs().failures
    assert cluster.target.commands == [first]
    cluster.target.failing_commands.clear()
    assert cluster.apply().is_finished
    assert cluster.target.commands == [first, [H2, H3], second[1:]]


def test_the_kdc_is_switched_only_after_each_holders_command_has_run():
    cluster = working_cluster(roles={"hdfs": {"on_change": "restart"}})
    name, run, seen = f"hdfs/{H1}@{REALM}", cluster.target.run, []

    def noting_kvnos(hosts, *details):
        if H1 in [each.name for each in hosts]:
            seen.append((max(held(cluster, H1, name))[0], kvno(cluster, name)))
        return run(hosts, *details)

    cluster.target.run = noting_kvnos
    assert cluster.rotate_keys("hdfs/*").is_finished
    assert seen == [(2, 1), (3, 2)]  # The keytab's newest key, and the KDC's.
