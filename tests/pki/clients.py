"""Whether the real JDK and OpenSSL accept a server's chain, and builds for them to judge."""

from pathlib import Path

import pytest

from tests.cli.running import NO_SSH, provision
from tests.lab import jdk
from tests.lab.cache import cached
from tests.lab.cluster import PROVISION
from tests.lab.machine import run


def java_says(*trusted_and_chains, manager="PKIX"):
    source = Path(__file__).with_name("Judge.java")
    classes = cached("judge", [source], lambda folder: run(["javac", "-d", folder, source]))
    files = [file for pair in trusted_and_chains for file in pair]
    return run(["java", *jdk.QUICK_START, "-cp", classes, "Judge", manager, *files]).stdout.splitlines()


def openssl_says(trusted, chain, purpose="sslserver"):
    options = ["-no-CApath", "-no-CAstore", "-purpose", purpose, "-CAfile", trusted, "-untrusted", chain]
    done = run(["openssl", "verify", *options, chain], check=False)
    return done.stderr if done.returncode else "ok"


def build(folder, hosts, tls="", *options, expect=0):
    text = f"realm: R.COM\nhosts: [{', '.join(hosts)}]\npem: true\ntls: {{reload_seconds: 0, {tls}}}\n"
    return provision(folder, "build", "--out", "out", *options, inventory=text + NO_SSH, expect=expect)


def deliver_until_done(folder):
    for _ in range(4):
        done = run([PROVISION, "build", "--out", "out", "--delivered"], check=False, cwd=folder)
        if not done.returncode:
            return done.stdout
    pytest.fail(done.stderr)


def conf(folder, host):
    return folder / f"out/{host}/etc/hadoop/conf"
