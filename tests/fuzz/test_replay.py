"""Replays the fuzzer's seeds, and each input with which it once found a fault. Needs no atheris."""

import pytest

from tests.fuzz.targets import FINDINGS, TARGETS, attempt


@pytest.mark.parametrize("name", TARGETS)
def test_the_first_seed_is_accepted_and_no_other_fails(name):
    target, seeds = TARGETS[name]
    first, *others = seeds()
    target(first)
    for seed in others:
        attempt(name, seed)


@pytest.mark.parametrize("path", sorted(FINDINGS.iterdir()), ids=lambda path: path.name)
def test_a_finding_stays_mended(path):
    attempt(path.name.partition(".")[0], path.read_bytes())
