"""Hadoop's own `Configuration` judges which settings are in effect."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from provision.formats.errors import FormatError
from provision.formats.hadoop_configuration import Configuration
from tests.formats.test_with_products import classpath, configuration  # noqa: F401
from tests.lab import jdk

OLD, NEW = "dfs.permissions", "dfs.permissions.enabled"
KEYS = ("a", "b", "c", "d", OLD, NEW)
PROPERTIES, ENVIRONMENT = {"given": "by -D", "d": "hidden by -D"}, {"SET": "in env", "EMPTY": ""}
REFERENCES = (
    "${given}",
    "${none}",
    "${env.SET}",
    "${env.EMPTY:-x}",
    "${env.EMPTY-x}",
    "${env.NO-y}",
    "${env.NO}",
)


def a_property(dice):
    key = dice.choice(KEYS)
    later = [f"${{{each}}}" for each in KEYS[KEYS.index(key) + 1 : 5]]  # So that there is no cycle.
    value = "".join(dice.choices([*REFERENCES, *later * 3, " v", "w", "$", "${}"], k=dice.randrange(3)))
    final = dice.random() < 0.2
    if value and dice.random() < 0.2:
        return f'<property name="{key}" value="{value}" final="{str(final).lower()}"/>'
    return f"<property><name> {key} </name><value>{value}</value>{'<final>true</final>' * final}</property>"


def a_file(dice, includes):
    parts = [a_property(dice) for _ in range(dice.randrange(5))]
    for href in includes:
        fallback = f"<xi:fallback>{a_property(dice)}</xi:fallback>" * (dice.random() < 0.8)
        parts.insert(dice.randint(0, len(parts)), f'<xi:include href="{href}">{fallback}</xi:include>')
    return configuration(*parts)


def in_effect(folder):
    settings = Configuration({NEW: (OLD,)}, PROPERTIES, ENVIRONMENT)
    for name in ("one.xml", "two.xml"):
        settings.load(
            f"{folder}/{name}", lambda p: Path(p).read_bytes() if Path(p).exists() else None, str(folder)
        )
    return settings


def as_printed(folder):
    try:
        settings = in_effect(folder)
    except FormatError:
        return ["refused"] * len(KEYS)
    return [f"={settings[key].encode().hex()}" if key in settings else "-" for key in KEYS]


@pytest.mark.lab
def test_we_see_what_hadoop_sees(classpath, tmp_path):  # noqa: F811
    dice, folders = random.Random(1), [tmp_path / str(number) for number in range(300)]
    for folder in folders:
        (folder / "sub").mkdir(parents=True)
        hrefs = ["sub/in.xml", f"{folder}/last.xml", f"file://{folder}/last.xml", "absent.xml"]
        for name in ("one.xml", "two.xml"):
            (folder / name).write_bytes(a_file(dice, dice.sample(hrefs, dice.randrange(3))))
        (folder / "sub/in.xml").write_bytes(a_file(dice, ["last.xml"]))
        (folder / "last.xml").write_bytes(a_file(dice, []))
    (folders[0] / "part.txt").write_text("<property><name>b</name><value>outside</value></property>")
    (folders[0] / "two.xml").write_text("<configuration/>")
    (folders[0] / "one.xml").write_text(
        f'<!DOCTYPE configuration [<!ENTITY word "inside"><!ENTITY part SYSTEM "file://{folders[0]}/part.txt">]>'
        "<configuration><property><name>a</name><value>&word;</value></property>&part;</configuration>"
    )
    flags = [f"-D{name}={value}" for name, value in PROPERTIES.items()]
    java = ["java", *jdk.QUICK_START, *flags, "-cp", classpath, Path(__file__).with_name("Effective.java")]
    done = subprocess.run(
        [*java, ",".join(KEYS), *folders],
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        text=True,
        check=True,
    )
    judged = [line.split() for line in done.stdout.splitlines()]
    assert 10 < sum("refused" in each for each in judged) < 100
    for folder, theirs in zip(folders, judged, strict=True):
        assert as_printed(folder) == (["refused"] * len(KEYS) if "refused" in theirs else theirs), folder


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (configuration('<xi:include href="one.xml"/>'), "a loop"),
        (configuration('<xi:include href="http://example.invalid/a.xml"/>'), "only local files"),
        (b'<!DOCTYPE c [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><configuration>&b;</configuration>', "nested"),
        (b"<configuration>", "not valid XML"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, content, cause):
    (tmp_path / "one.xml").write_bytes(content)
    with pytest.raises(FormatError, match=cause):
        in_effect(tmp_path)


def test_variables_that_feed_each_other_stay_bounded():
    settings = Configuration()
    settings.put("a", "${b}" * 100_000, "")
    settings.put("b", "${a}" * 100_000, "")
    assert len(settings["a"]) < 2 << 20
