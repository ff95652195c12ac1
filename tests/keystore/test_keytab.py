import re
import struct
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keystore import enctypes, keytab, principal
from keystore.errors import Damaged, KeystoreError
from keystore.keytab import Entry
from keystore.string2key import default_salt, derive

ONE = Entry("hdfs/n1.x.test@X.TEST", 300, 18, b"k" * 32, 1_700_000_000)
TWO = Entry(r"odd\/name\@here\n@X.TEST", 2, 23, b"r" * 16)
RECORD = keytab.encode([ONE])[6:]


def klist(tmp_path, data):
    (tmp_path / "listed").write_bytes(data)
    output = subprocess.check_output(["klist", "-keK", tmp_path / "listed"], text=True)
    rows = re.findall(r"^ *(\d+) (\S+) \((\S+)\) +\(0x(\w+)\)", output, re.MULTILINE)
    return [(name, int(kvno), enctypes.number_of(kind), bytes.fromhex(key)) for kvno, name, kind, key in rows]


def listed(entries):
    return [(each.principal, each.kvno, each.enctype, each.key) for each in entries]


def framed(record):
    return struct.pack(">i", len(record)) + record


def test_klist_reads_what_we_write(tmp_path):
    assert klist(tmp_path, keytab.encode([ONE, TWO])) == listed([ONE, TWO])


def test_we_read_what_ktutil_writes_and_derive_the_same_keys(tmp_path):
    script = "".join(
        f"addent -password -p {ONE.principal} -k 300 -e {enctypes.name_of(each)}\npässword\n"
        for each in sorted(enctypes.AES)
    )
    subprocess.run(["ktutil"], input=f"{script}wkt {tmp_path}/k\n".encode(), check=True, capture_output=True)
    data = (tmp_path / "k").read_bytes()
    salt = default_salt(ONE.principal)
    assert listed(keytab.decode(data)) == [
        (ONE.principal, 300, each, derive(each, "pässword".encode(), salt)) for each in sorted(enctypes.AES)
    ]
    assert keytab.encode(keytab.decode(data)) == data


@pytest.mark.parametrize(
    ("body", "kvnos"),
    [
        (struct.pack(">i", -9) + bytes(9) + framed(RECORD), [300]),
        (framed(RECORD + bytes(13)) + framed(RECORD), [300, 300]),
        (framed(RECORD[:-4]), [44]),
        (framed(RECORD[:-4] + bytes(8)), [44]),
        (framed(RECORD) + bytes(4) + RECORD[:20], [300]),
    ],
    ids=["hole", "padding", "8-bit kvno", "padding in place of the kvno", "unfinished write"],
)
def test_unusual_records_read_as_klist_reads_them(body, kvnos, tmp_path):
    entries = keytab.decode(b"\5\2" + body)
    assert [each.kvno for each in entries] == kvnos
    assert listed(entries) == klist(tmp_path, b"\5\2" + body)


def test_every_cut_inside_a_record_is_damage():
    data = keytab.encode([ONE])
    for size in {*range(len(data))} - {2}:
        with pytest.raises(Damaged):
            keytab.decode(data[:size])


@pytest.mark.parametrize(
    "entry",
    [
        Entry("no-realm", 1, 18, b"k"),
        Entry("a//b@R", 1, 18, b"k"),
        Entry("a@R", -1, 18, b"k"),
        Entry("a@R", 1, 18, b""),
    ],
)
def test_an_entry_that_mit_would_misread_is_refused(entry):
    with pytest.raises(KeystoreError):
        keytab.encode([entry])


PARTS = st.binary(min_size=1, max_size=8) | st.sampled_from([b"/", b"@", b"\\", b"\\n", b"\0\b\t\n"])
NAMES = st.builds(principal.join, st.lists(PARTS, min_size=1, max_size=3), PARTS)


@given(
    st.lists(st.builds(Entry, NAMES, st.integers(0, 2**32 - 1), st.integers(-200, 200), PARTS), max_size=3)
)
def test_any_entries_survive_the_round_trip(entries):
    assert keytab.decode(keytab.encode(entries)) == entries


@pytest.mark.parametrize(
    ("enctype", "salt", "iterations", "key"),
    [
        (17, b"", 1200, "4c01cd46d632d01e6dbe230a01ed642a"),
        (18, b"", 1200, "55a6ac740ad17b4846941051e1e8b0a7548d93b0ab30a8bc3ff16280382b8c2a"),
        (19, bytes.fromhex("10df9dd783e5bc8acea1730e74355f61"), None, "089bca48b105ea6ea77ca5d2f39dc5e7"),
        (
            20,
            bytes.fromhex("10df9dd783e5bc8acea1730e74355f61"),
            None,
            "45bd806dbf6a833a9cffc1c94589a222367a79bc21c413718906e9f578a78467",
        ),
    ],
)
def test_the_vectors_of_rfc_3962_and_8009(enctype, salt, iterations, key):
    assert derive(enctype, b"password", salt + b"ATHENA.MIT.EDUraeburn", iterations).hex() == key


def test_enctype_names():
    assert [enctypes.number_of(name) for name in ("AES256-CTS", "aes128-sha2", "rc4-hmac")] == [18, 19, 23]
    with pytest.raises(KeystoreError, match="unknown encryption type"):
        enctypes.number_of("aes512")
    with pytest.raises(KeystoreError, match="only AES"):
        enctypes.random_key(23)


def test_the_key_is_not_in_the_repr():
    assert "kkk" not in repr(ONE)


def test_keytabs_and_fingerprints_need_no_heavy_import():
    code = "import sys, keystore.keytab, keystore.enctypes, keystore.fingerprint; print(*sys.modules)"
    assert "cryptography" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_entries_have_a_limit(monkeypatch):
    monkeypatch.setattr(keytab, "MAX_ENTRIES", 2)
    entry = Entry("a@R", 1, 18, b"k")
    assert keytab.decode(keytab.encode([entry] * 2)) == [entry] * 2
    with pytest.raises(KeystoreError, match="more than 2 entries"):
        keytab.decode(keytab.encode([entry] * 3))
