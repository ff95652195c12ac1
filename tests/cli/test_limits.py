"""docs/limits.md through the command, under a memory cap: at each limit it works, and past it it says so."""

import resource

import pytest

from keystore import keytab
from tests.cli.running import NO_SSH, provision

MB = 1 << 20
CAP = 400 * MB
HEAD = f"realm: R.TEST\n{NO_SSH}"
VALIDATE = ["validate", "-i"]
IMPORT = ["init", "--realm", "R.TEST", "--dry-run", "--from"]
SHOW = ["keytab", "show"]


def capped(folder, *arguments, expect):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    return provision(folder, *arguments, expect=expect, preexec_fn=cap)


def padded(text):
    return lambda size: text.ljust(size, "#")


def hosts(count):
    return f"{HEAD}tls: false\nhosts: [{{name: 'n[1:{count}].test', roles: [client]}}]"


def aliases(count):
    """`count` values in all, nearly all by way of aliases."""
    lists, singles = divmod(count - 1014, 1000)
    merged = f"[&many [{'*one, ' * 999}], {'*many, ' * lists}{'*one, ' * singles}]"
    return f"{HEAD}hosts: [&one a.test]\nstate: {merged}\ncluster: a"


def nested(depth):
    return f"{HEAD}hosts: [a.test]\ngroups: {'{<<: ' * (depth - 2)}{{}}{'}' * (depth - 2)}"


def keytab_of(size):
    whole = keytab.encode([keytab.Entry("a@R.TEST", 1, 18, bytes(32))])
    hole = size - len(whole) - 4
    return whole + (-hole).to_bytes(4, signed=True) + bytes(hole)


@pytest.mark.parametrize(
    ("command", "make", "limit", "refusal"),
    [
        (VALIDATE, padded(f"{HEAD}hosts: [a.test]\n"), 16 * MB, "larger than 16 MB"),
        (VALIDATE, hosts, 100_000, "more than 100,000 hosts"),
        (VALIDATE, nested, 20, "nested more than 20 deep"),
        (IMPORT, padded("a.test\n"), 16 * MB, "larger than 16 MB"),
        (IMPORT, padded("a.test x=y "), 10_000, "longer than 10,000 characters"),
        (SHOW, keytab_of, 64 * MB, "larger than 64 MB"),
    ],
    ids=["inventory", "hosts", "nesting", "import", "line", "keytab"],
)
def test_a_file_is_read_at_the_limit_and_refused_past_it(tmp_path, command, make, limit, refusal):
    def attempt(size, expect):
        content = make(size)
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return capped(tmp_path, *command, "file", expect=expect)

    attempt(limit, expect=0)
    assert refusal in attempt(limit + 1, expect=2).stderr


def test_aliases_are_followed_up_to_the_limit(tmp_path):
    for count, cause in ((1_000_000, "state: expected a path"), (1_000_001, "more than 1,000,000 values")):
        (tmp_path / "file").write_text(aliases(count))
        assert cause in capped(tmp_path, *VALIDATE, "file", expect=2).stderr


@pytest.mark.parametrize(
    ("command", "content", "refusal"),
    [
        (VALIDATE, f"{HEAD}hosts: ['{'[1:99999]' * 110}']", "more than 100,000 hosts"),
        (IMPORT, "n[1:99999].test\n" * 5000, "more than 1,000,000 names"),
        (IMPORT, None, "larger than 16 MB"),
        (SHOW, None, "larger than 64 MB"),
    ],
    ids=["ranges in one name", "one range repeated", "endless host list", "endless keytab"],
)
def test_a_file_that_would_expand_without_end_is_refused(tmp_path, command, content, refusal):
    if content is None:
        (tmp_path / "file").symlink_to("/dev/zero")
    else:
        (tmp_path / "file").write_text(content)
    assert refusal in capped(tmp_path, *command, "file", expect=2).stderr
