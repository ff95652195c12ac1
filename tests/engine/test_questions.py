"""At a terminal, a run asks only when its plan lists something to agree to."""

import pytest

from provision.cli import terminal
from provision.commands.apply import Apply
from provision.commands.rotate_keys import RotateKeys
from provision.commands.runner import runner_for
from provision.engine.snapshot import Scope
from provision.model.value import replace
from provision.report.text import plan_text, report_text
from provision.state.database import empty_state
from tests.engine.simulation import H1, SHARED_KEYTAB, working_cluster

KEYTABS = Apply(Scope(parts=frozenset(["keytabs"])))


@pytest.fixture
def asked(monkeypatch):
    """What stands under "Needs your consent" in each question. The answer is always yes."""
    questions = []
    monkeypatch.setattr(terminal, "interactive", lambda: True)
    monkeypatch.setattr(terminal, "confirm", lambda _: True)
    monkeypatch.setattr(terminal, "complain", lambda t: questions.append(t.partition("your consent:\n")[2]))
    return questions


def at_a_terminal(cluster, command):
    with runner_for(cluster.project, command, terminal.Terminal(), write=True) as runner:
        return runner.carry_out()


def discovered():
    cluster = working_cluster()
    cluster.state, cluster.identity, cluster.ledger = empty_state(), "new", {}
    cluster.kdc.load({name: replace(entry, mark=None) for name, entry in cluster.kdc.dump().items()})
    cluster.watching = False
    return cluster


def test_keytabs_that_are_right_need_no_consent(asked):
    done = at_a_terminal(discovered(), KEYTABS)
    assert (done.ok, done.files, asked) == (True, [], [])


def test_one_that_is_wrong_does(asked):
    cluster = discovered()
    cluster.put(H1, SHARED_KEYTAB, b"\x05\x02")
    assert [line.host for line in at_a_terminal(cluster, KEYTABS).files] == [H1]
    (question,) = asked
    assert SHARED_KEYTAB in question


def test_a_step_that_needs_consent_stands_above_the_question(asked):
    cluster = working_cluster()
    cluster.sections["tls"]["domains"] = ["sim.test", "other.example"]
    cluster.options[H1] = {"aliases": ["www.other.example"]}
    at_a_terminal(cluster, Apply(Scope()))
    (question,) = asked
    assert "let the root vouch for new names" in question


@pytest.mark.parametrize("compromised", [False, True])
def test_a_rotation_says_before_and_afterwards_when_the_old_keys_go(compromised):
    cluster, command = working_cluster(), RotateKeys(compromised=compromised)
    plan = plan_text(cluster.preview(command), detail=False)
    cluster.watching = False
    cluster.do(command)
    for text in plan, report_text(cluster.summary, detail=False):
        assert ("drops the old keys" in text) is not compromised
