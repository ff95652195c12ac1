"""A build that is delivered as docs/build.md says keeps the site's own settings."""

import json
from hashlib import sha256

from provision.formats import settings as formats
from tests.cli.running import SMALLEST, provision

HOST, CONF = "nn1.example.com", "/etc/hadoop/conf"
CORE, HDFS, SSL = (f"{CONF}/{name}.xml" for name in ("core-site", "hdfs-site", "ssl-server"))
RULE = "RULE:[1:$1@$0](.*@AD.EXAMPLE.COM)s/@.*//"
THEIRS = {
    CORE: {"fs.defaultFS": "hdfs://theirs", "hadoop.security.auth_to_local": f"{RULE}\nDEFAULT"},
    HDFS: {"dfs.replication": "2", "dfs.permissions.supergroup": "admins"},
    SSL: {"ssl.server.exclude.cipher.list": "weak"},
}


def build(folder, **options):
    provision(folder, "build", "--out", "out", **options)
    return json.loads((folder / "out/manifest.json").read_text())["hosts"][HOST]


def deliver(folder, host, **options):
    """Returns the paths that had to be collected."""

    def unseen(entries):
        present = (entry for entry in entries if "replaces" in entry and entry["path"] in host)
        return [
            e for e in present if sha256(host[e["path"]]).hexdigest() not in [e["sha256"], *e["replaces"]]
        ]

    collected = unseen(build(folder, **options))
    for entry in collected:
        (folder / "out" / entry["source"]).write_bytes(host[entry["path"]])
    entries = build(folder)
    assert not unseen(entries)
    host.update({e["path"]: (folder / "out" / e["source"]).read_bytes() for e in entries if "source" in e})
    return {entry["path"] for entry in collected}


def test_the_sites_settings_survive_each_delivery(tmp_path):
    host = {path: formats.edit("xml", None, values) for path, values in THEIRS.items()}
    assert deliver(tmp_path, host, inventory=SMALLEST + "hadoop: {}\n") == THEIRS.keys()
    changed = SMALLEST + "hadoop: {settings: {core-site.xml: {io.file.buffer.size: '8192'}}}\n"
    assert deliver(tmp_path, host, inventory=changed) == set()
    host[CORE] = formats.edit("xml", host[CORE], {"added.later": "yes"})
    assert deliver(tmp_path, host) == {CORE}
    core, hdfs, ssl = (formats.read("xml", host[path]) for path in THEIRS)
    assert (
        core["hadoop.security.authentication"] == "kerberos" and RULE in core["hadoop.security.auth_to_local"]
    )
    assert (core["fs.defaultFS"], core["io.file.buffer.size"], core["added.later"]) == (
        "hdfs://theirs",
        "8192",
        "yes",
    )
    assert (hdfs["dfs.replication"], hdfs["dfs.permissions.supergroup"]) == ("2", "admins")
    assert ssl["ssl.server.exclude.cipher.list"] == "weak" and ssl["ssl.server.keystore.password"]


def test_a_tool_that_only_copies_files_leaves_site_files_alone(tmp_path):
    entries = {entry["path"]: entry for entry in build(tmp_path, inventory=SMALLEST + "hadoop: {}\n")}
    assert [entries[path]["type"] for path in THEIRS] == ["settings", "settings", "file"]
    assert entries[CORE]["keep_access"] and "keep_access" not in entries[SSL]

    manifest = tmp_path / "out/manifest.json"
    older = json.loads(manifest.read_text())
    for entry in older["hosts"][HOST]:
        if entry.pop("replaces", None) is not None:
            entry |= {"type": "file", "keep_access": False}
    manifest.write_text(json.dumps(older))
    assert build(tmp_path) == list(entries.values())


def test_a_collected_file_that_cannot_be_read_is_never_marked_as_safe_to_replace(tmp_path):
    before = build(tmp_path, inventory=SMALLEST + "hadoop: {}\n")
    (tmp_path / f"out/{HOST}{CORE}").write_text("<configuration><property>")
    assert f"{CORE} cannot be read" in provision(tmp_path, "build", "--out", "out", expect=1).stderr
    assert json.loads((tmp_path / "out/manifest.json").read_text())["hosts"][HOST] == before
