"""python -m tests.fuzz.run SECONDS [TARGET...]: fuzz each in turn. What fails is saved in findings/."""

import os
import sys
import tempfile
from functools import lru_cache, partial
from hashlib import sha1
from multiprocessing import get_context
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["keystore", "provision"]):
    from provision.inventory import source
    from tests.fuzz.targets import FINDINGS, TARGETS, attempt

source.parse = lru_cache(source.parse)  # Or most of the time would go to the shipped playbooks.

# An input that needs more than this is a finding too.
BOUNDS = ["-timeout=30", "-rss_limit_mb=1000", "-report_slow_units=30"]


def attempt_or_save(name, data):
    try:
        attempt(name, data)
    except Exception:  # libFuzzer would save it at exit, but a forked child skips that.
        (FINDINGS / f"{name}.crash-{sha1(data).hexdigest()}").write_bytes(data)
        raise


def fuzz(name, seconds, corpus):
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={FINDINGS}/{name}.", "-verbosity=0", *BOUNDS]
    atheris.Setup([sys.argv[0], corpus, "-print_final_stats=1", *options], partial(attempt_or_save, name))
    atheris.Fuzz()


def passes(name, seconds):
    print(f"== {name}", flush=True)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(TARGETS[name][1]()):
            Path(corpus, str(number)).write_bytes(seed)
        child = get_context("fork").Process(target=fuzz, args=(name, seconds, corpus))  # libFuzzer exits.
        child.start()
        child.join()
    return child.exitcode == os.EX_OK


if __name__ == "__main__":
    seconds, *chosen = sys.argv[1:]
    if failed := [name for name in chosen or TARGETS if not passes(name, int(seconds))]:
        sys.exit(f"Failed: {', '.join(failed)}. The inputs are in {FINDINGS}.")
