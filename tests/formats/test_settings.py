import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.formats.settings import MAX_BYTES, SYNTAXES, FormatError, edit, read
from tests.formats.samples import BY_SYNTAX, CFG, INI, JAAS, KNOX_MASTER, KRB5, NEW_KEYS, SHELL, XML


def text_without(characters, **sizes):
    return st.text(
        st.characters(exclude_categories=["Cc", "Cs", "Cn", "Zl", "Zp"], exclude_characters=characters),
        **sizes,
    )


VALUES = {
    "xml": text_without("") | st.sampled_from([" ", "a\r\nb", "]]>&amp;"]),
    "allocations": text_without("", min_size=1) | st.sampled_from([" ", "]]>&amp;"]),
    "properties": st.text() | st.sampled_from(["\\", " = ", "\\u"]),
    "cfg": text_without("#=", min_size=1).map(str.strip).filter(bool),
    "krb5": st.lists(text_without("") | st.sampled_from(['"', "{", " \\"]), min_size=1, max_size=3).map(
        "\n".join
    ),
    "jaas": text_without('"\\').map(lambda text: f'Module required a="{text}";'),
    "shell": text_without("") | st.sampled_from(["-D'a'", ",item", "'\\''"]),
    "json": st.sampled_from(['{"a": [1, null]}', '"text"', "false"]),
    "knox-master": st.sampled_from(["a", "sixteen letters.", "é ::"]),
    "ini": text_without("'") | st.sampled_from(["a, b", "it's # x", "\"'x"]),
}


@pytest.mark.parametrize("syntax", SYNTAXES)
@given(data=st.data())
def test_edits_take_effect_touch_no_other_key_and_are_not_repeated(syntax, data):
    sample = BY_SYNTAX[syntax]
    content = data.draw(st.sampled_from([None, sample, sample.replace(b"\n", b"\r\n")]))
    keys = st.sampled_from([*read(syntax, sample), *NEW_KEYS[syntax]])
    for _ in range(2):
        changes = data.draw(st.dictionaries(keys, st.none() | VALUES[syntax], max_size=5))
        expected = read(syntax, content or b"") | changes
        content = edit(syntax, content, changes)
        assert read(syntax, content) == {key: value for key, value in expected.items() if value is not None}
        assert edit(syntax, content, changes) == content


@pytest.mark.parametrize("syntax", ["xml", "properties", "krb5", "jaas", "json", "ini", "knox-master"])
def test_setting_what_is_there_keeps_every_byte(syntax):
    assert edit(syntax, BY_SYNTAX[syntax], read(syntax, BY_SYNTAX[syntax])) == BY_SYNTAX[syntax]


@pytest.mark.parametrize(
    "saved", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")]
)
def test_xml_edits_keep_all_else(saved):
    added = b"\t<property>\n\t\t<name>new</name>\n\t\t<value>&#233;</value>\n\t</property>\n"
    expected = (
        XML.replace(b"second</value><desc", b"&lt;&amp;</value><final>true</final><desc")
        .replace(b'\t<property name="short" value="form"/>\n', b"")
        .replace(b"</configuration>", added + b"</configuration>")
    )
    edited = edit("xml", saved(XML), {"twice": "<&", "short": None, "new": "é"}, final=["twice"])
    assert edited == saved(expected)


def test_an_xml_root_with_nothing_in_it_is_opened():
    assert read("xml", edit("xml", b"<configuration />", {"a": "b"})) == {"a": "b"}


def test_an_include_is_not_read(tmp_path):
    (tmp_path / "other.xml").write_bytes(XML)
    assert (
        read("xml", f'<configuration><xi:include href="{tmp_path}/other.xml"/></configuration>'.encode())
        == {}
    )


def test_cfg_lines_become_bare_and_stay_out_of_sections():
    edited = edit("cfg", CFG, {"min.user.id": "1000", "banned.users": "hdfs", "twice": "", "docker/a": "b"})
    assert (
        edited
        == b"# the executor\nmin.user.id=1000\n\nbanned.users=hdfs\n" + CFG[CFG.index(b"[") :] + b"  a=b\n"
    )
    assert edit("cfg", b"a=1 \r\nb=2\r\n", {"a": "1"}) == b"a=1\nb=2\r\n"


def test_krb5_edits_keep_all_else():
    edited = edit("krb5", KRB5, {"realms/OLD.TEST/kdc": "new.test", "libdefaults/a": "b"})
    expected = KRB5.replace(b"one.test", b"new.test").replace(b"        kdc = two.test:88\n", b"")
    assert edited == expected + b"\n    a = b\n"


def test_ini_edits_keep_all_else():
    edited = edit("ini", INI, {"desktop/secret_key": "x", "desktop/ssl/a": "b"})
    assert edited == INI.replace(b"abc", b"x").replace(b'a#b"\n', b'a#b"\n  [[ssl]]\n  a=b\n')


def test_jaas_bodies_are_compared_by_their_words():
    body = 'com.sun.security.auth.module.Krb5LoginModule required keyTab = "/etc/a};.keytab" ;'
    assert edit("jaas", JAAS, {"Server": body}) == JAAS
    assert edit("jaas", JAAS, {"Server": None}) == JAAS[: JAAS.index(b"Server")]


def test_our_shell_line_moves_below_one_that_overwrites_it():
    ours = edit("shell", b"", {"HADOOP_OPTS": "-Da"})
    assert read("shell", ours + SHELL) == {}
    assert edit("shell", ours + SHELL, {"HADOOP_OPTS": "-Da"}) == SHELL + b"\n" + ours
    assert read("shell", ours + b'HADOOP_OPTS="$HADOOP_OPTS -Db"\n') == {"HADOOP_OPTS": "-Da"}


@pytest.mark.parametrize(
    ("syntax", "content", "line"),
    [
        ("xml", XML[:-30], 19),
        ("xml", b"<html/>", 1),
        ("xml", b'\n<!DOCTYPE c [<!ENTITY a "b"><!ENTITY b "&a;&a;">]><configuration>&b;</configuration>', 2),
        ("xml", b'<!DOCTYPE c SYSTEM "other.dtd"><configuration/>', 1),
        ("xml", b"<configuration>" * 100, 1),
        ("xml", "<configuration/>".encode("utf-16"), None),
        ("properties", b"a=b\nc=\\u12", 2),
        ("krb5", b"[realms]\nA = {\n[libdefaults]\n", 3),
        ("krb5", b"[realms]\nA = {\n", 2),
        ("krb5", b"[realms]\nno relation\n", 2),
        ("jaas", b"\nA { b; }", 2),
        ("jaas", b"A { b; };\nA { b; };", 2),
        ("jaas", b"/* open", 1),
        ("ini", b"[a]\n[[[b]]]", 2),
        ("ini", b"[a]\nb=1\nb=2", 3),
        ("ini", b"[a]\nb='''open", 2),
        ("ini", b"[a]\nb='''one\ntwo'''three", 2),
    ],
)
def test_a_file_that_cannot_be_read_is_not_edited(syntax, content, line):
    with pytest.raises(FormatError) as refusal:
        edit(syntax, content, {})
    assert refusal.value.line == line


def _section(opening, closing=b"]\na=b"):
    return lambda size: opening + b"s" * size + closing


@pytest.mark.parametrize(
    ("syntax", "make", "limit"),
    [
        ("properties", lambda size: b"#" * size, 4 << 20),
        ("properties", lambda size: b"\r" * size, 100_000),
        ("cfg", lambda size: b"\n" * size, 100_000),
        ("xml", lambda size: b"<configuration>" + b"<a/>" * (size - 1) + b"</configuration>", 200_000),
        ("cfg", _section(b"["), 500),
        ("ini", _section(b"["), 500),
        ("ini", _section(b"[s]\n[[", b"]]"), 499),
        ("krb5", _section(b"["), 500),
        ("krb5", _section(b"[s]\n", b" = {\n}"), 499),
    ],
)
def test_a_file_is_read_up_to_each_limit_and_refused_past_it(syntax, make, limit):
    read(syntax, make(limit))
    with pytest.raises(FormatError, match="limit"):
        read(syntax, make(limit + 1))


def test_an_edit_makes_no_file_that_is_too_large_to_read():
    with pytest.raises(FormatError, match="limit"):
        edit("properties", b"#" * MAX_BYTES, {"a": "b"})


@pytest.mark.parametrize(
    ("syntax", "key", "content"),
    [
        ("krb5", "a/b", b"[a]\nb = caf\xe9\n"),
        ("cfg", "b", b"b=caf\xe9\n"),
        ("ini", "a/b", b"[a]\nb=caf\xe9\n"),
    ],
)
def test_a_value_that_is_not_utf8_can_be_stored_and_put_back(syntax, key, content):
    stored = read(syntax, content)[key].encode()
    assert edit(syntax, edit(syntax, content, {key: "ours"}), {key: stored.decode()}) == content


@pytest.mark.parametrize(
    ("syntax", "key", "value"),
    [
        ("xml", "a", "secret\x01"),
        ("cfg", "a", "secret\nb"),
        ("cfg", "a=b", "secret"),
        ("krb5", "a/b", "secret\rc = d"),
        ("krb5", "a]/b", "secret"),
        ("jaas", "A", "secret; }; B { c;"),
        ("jaas", "A", "secret /*;"),
        ("shell", "A;b", "secret"),
        ("shell", "A", "secret\nb"),
        ("ini", "a/b", "secret\n[c]"),
    ],
)
def test_text_that_would_escape_its_place_is_refused_and_not_quoted(syntax, key, value):
    with pytest.raises(FormatError) as refusal:
        edit(syntax, None, {key: value})
    assert "secret" not in str(refusal.value)


def test_knoxs_master_secret_is_read_unless_it_is_damaged():
    assert read("knox-master", KNOX_MASTER) == {"master": "sample secret"}
    for damaged in (KNOX_MASTER[:40], KNOX_MASTER.replace(b"U1J2", b"U1J3"), b"#1.0#"):
        with pytest.raises(FormatError, match="not a master secret"):
            read("knox-master", damaged)
