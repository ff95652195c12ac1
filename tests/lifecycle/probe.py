"""Steady load from MIT's clients and a long-lived JVM, while a test changes the cluster under them."""

import os
import subprocess
import threading
from pathlib import Path

from tests.lab import REALM, jdk
from tests.lab.cache import cached
from tests.lab.machine import run
from tests.lifecycle.hosts import CONF, SHARED_KEYTAB

SOURCES = [Path(__file__).with_name("Probe.java"), *jdk.SOURCES]


class Probe:
    def __init__(self, lab, hosts, *, retry_logins=False, shared=True):
        self.lab, self.retry_logins, self.shared = lab, retry_logins, shared
        self._first, self._services, self._mit_failures = hosts, {}, []
        self._lock, self._stop = threading.Lock(), threading.Event()

    def __enter__(self):
        classes = cached("probe", SOURCES, lambda folder: run(["javac", "-d", folder, *SOURCES]))
        command = ["java", *jdk.QUICK_START, "-cp", str(classes), "Probe", *["retry"] * self.retry_logins]
        self._jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for host in self._first:
            self.watch(host)
        self._thread = threading.Thread(target=self._mit_load)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._jvm.communicate()

    def watch(self, host):
        keytabs = {f"hdfs/{host}@{REALM}": f"{CONF}/hdfs.keytab"}
        keytabs |= {f"etl@{REALM}": SHARED_KEYTAB} if self.shared else {}
        self._ask(
            f"watch {host} {host.path('/')} {' '.join(f'{name}={path}' for name, path in keytabs.items())}"
        )
        services = [
            (name, host.path(path), f"{host}-{index}") for index, (name, path) in enumerate(keytabs.items())
        ]
        for name, keytab, cache in services:
            assert self._mit(cache, "kinit", "-kt", keytab, name) and self._mit(cache, "kvno", name)
        with self._lock:
            self._services[host] = services

    def forget(self, host):
        self._ask(f"forget {host}")
        with self._lock:
            del self._services[host]

    def failures(self):
        """All so far, once both kinds of client have had another go."""
        self._mit_round()
        return self._ask("report") + list(dict.fromkeys(self._mit_failures))

    def _ask(self, command):
        print(command, file=self._jvm.stdin, flush=True)
        rounds, *failures = self._jvm.stdout.readline().strip().split("|")
        assert int(rounds) > 0
        return list(filter(None, failures))

    def _mit(self, cache, *command):
        env = {**os.environ, "KRB5CCNAME": f"FILE:{self.lab.dir}/probe-{cache}"}
        done = run(command, check=False, env=env)
        self._last_error = done.stderr.strip()
        return done.returncode == 0

    def _mit_round(self):
        with self._lock:
            for name, keytab, old_cache in [
                each for services in self._services.values() for each in services
            ]:
                login = ("fresh", "kinit", "-kt", keytab, name)
                works = (
                    (self._mit(*login) or (self.retry_logins and self._mit(*login)))
                    and self._mit("fresh", "kvno", "-k", keytab, name)
                    and self._mit(old_cache, "kvno", "--cached-only", "-k", keytab, name)
                )
                if not works:
                    self._mit_failures.append(f"{name}: {self._last_error}")

    def _mit_load(self):
        while not self._stop.wait(0.02):
            self._mit_round()
