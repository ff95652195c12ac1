"""Whatever a command writes in a git checkout, `git add -A` stages nothing secret."""

import pytest

from tests.cli.running import SMALLEST, provision
from tests.lab.machine import run

EXPORT = ("keytab", "export", "hdfs/nn1.example.com", "--out")
FROM_PASSWORD = ("keytab", "from-password", "etl", "--offline", "--kvno", "1", "--out")


def git(folder, *arguments):
    return run(["git", "-c", "user.name=t", "-c", "user.email=t@t.test", *arguments], cwd=folder).stdout


def staged(folder):
    git(folder, "add", "-A")
    return sorted(git(folder, "ls-files", "-z").split("\0")[:-1])


@pytest.fixture
def checkout(tmp_path):
    git(tmp_path, "init", "-q")
    (tmp_path / "inventory.yaml").write_text(SMALLEST)
    return tmp_path


def test_no_command_leaves_a_secret_to_be_staged(checkout, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(checkout / "config"))
    (checkout / ".gitignore").write_text("*.log\n/etl.keytab\n!*.keytab")
    (checkout / "sub").mkdir()
    (link := tmp_path_factory.mktemp("outside") / "link").symlink_to(checkout / "sub")
    provision(checkout, "build", "--out", "deep/bundles")
    provision(checkout, "kdc", "export", "--out", "realm")
    for name in "etl.keytab", link / "#odd [name]*\\ ":
        provision(checkout, *EXPORT, name)
    provision(checkout, *FROM_PASSWORD, "sub/typed.keytab", input="theirs\n")
    (checkout / "sub/notes.txt").touch()
    ignore_files = [".gitignore", "config/provision/.gitignore", "sub/.gitignore"]
    assert staged(checkout) == sorted([*ignore_files, "inventory.yaml", "sub/notes.txt"])
    assert (checkout / ".gitignore").read_text().startswith("*.log\n/etl.keytab\n!*.keytab\n")


def test_a_build_made_before_the_checkout_or_by_an_older_release_is_ignored_too(tmp_path):
    provision(tmp_path, "build", "--out", "out", inventory=SMALLEST)
    provision(tmp_path, *EXPORT, "outside.keytab")
    (tmp_path / "outside.keytab").unlink()
    git(tmp_path, "init", "-q")
    assert staged(tmp_path) == ["inventory.yaml"]
    (tmp_path / "out/.gitignore").unlink()
    assert "No file changed" in provision(tmp_path, "build", "--out", "out").stdout
    assert staged(tmp_path) == ["inventory.yaml"]


def test_a_place_that_git_already_tracks_is_refused_until_it_does_not(checkout):
    provision(checkout, "build", "--out", "out")
    (checkout / "realm").mkdir()
    for name in "etl.keytab", "realm/stash":
        (checkout / name).touch()
    git(checkout, "add", "-f", "out", "etl.keytab", "realm")
    for name in "etl.keytab", "realm/stash":
        (checkout / name).unlink()
    commands = ("build", "--out", "out"), (*EXPORT, "etl.keytab"), ("kdc", "export", "--out", "realm")
    for command in commands:
        assert "git rm -r --cached" in provision(checkout, *command, expect=2).stderr
    assert not (checkout / "etl.keytab").exists() and not any((checkout / "realm").iterdir())
    git(checkout, "rm", "-rq", "--cached", "out", "etl.keytab", "realm")
    for command in commands:
        provision(checkout, *command)
    assert staged(checkout) == [".gitignore", "inventory.yaml"]
