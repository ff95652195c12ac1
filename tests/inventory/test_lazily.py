"""A run with --limit need not work out the files of every host that has folders of its own."""

import pytest

from provision.desired.cluster import desire
from provision.inventory.loading import load
from provision.model.errors import UsageError


def inventory(tmp_path, last="keytabs: /etc/last"):
    hosts = [
        f"{{name: h{n}.x.test, directories: {{keytabs: /etc/k{n}}}, pem: {n % 7 == 0}}}" for n in range(60)
    ]
    hosts.append(f"{{name: last.x.test, pem: false, directories: {{{last}}}}}")
    hosts.append("{name: usual.x.test, pem: false}")
    group = "{hosts: ['h[30:45].x.test', last.x.test, usual.x.test], roles: [datanode]}"
    text = f"realm: X.TEST\nhadoop: {{}}\ngroups: {{w: {group}}}\n"
    return load(tmp_path / "inventory.yaml", f"{text}hosts: [{', '.join(hosts)}]\n")


def test_each_host_and_holder_is_the_same(tmp_path):
    whole, lazy = (desire(inventory(tmp_path), lazily=lazily) for lazily in (False, True))
    assert dict(lazy.holders) == dict(whole.holders)
    assert dict(lazy.hosts) == dict(whole.hosts)
    assert "/etc/last/hdfs.keytab" in set(whole.keytab_paths) - set(lazy.keytab_paths)


def test_a_fault_in_a_hosts_folders_is_raised_when_that_host_is_asked_for(tmp_path):
    faulty = inventory(tmp_path, "keytabs: /etc/hadoop/conf/core-site.xml")
    with pytest.raises(UsageError, match="is a file, so it cannot hold"):
        desire(faulty)
    hosts = desire(faulty, lazily=True).hosts
    assert hosts["h59.x.test"].files
    with pytest.raises(UsageError, match="is a file, so it cannot hold"):
        hosts["last.x.test"]
