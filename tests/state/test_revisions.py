"""An older inventory never undoes a newer one, however it was checked out. git is the real one."""

import os
import shutil
from itertools import count

import pytest

from provision.commands.project import Project
from provision.model.errors import ProvisionError
from tests.lab.machine import run


class Team:
    def __init__(self, folder, step):
        self.folder, self.origin, self.clock = folder, folder / "origin", count(1_800_000_000, step)
        self.origin.mkdir()
        self.git(self.origin, "init", "-q", "-b", "main")
        self.commit(self.origin, "alice, bob")

    def git(self, place, *arguments):
        date = f"{next(self.clock)} +0000"
        identity = ["-c", "user.name=t", "-c", "user.email=t@lab.test"]
        run(["git", "-C", place, *identity, *arguments], env=os.environ | {"GIT_COMMITTER_DATE": date})

    def edit(self, place, admins, extra=""):
        text = f"realm: X.TEST\nstate: {self.folder}/state\nhosts: [h.x.test]\n"
        (place / "inventory.yaml").write_text(f"{text}hadoop: {{admins: {{users: [{admins}]}}}}\n{extra}")

    def commit(self, place, admins=None, extra=""):
        if admins:
            self.edit(place, admins, extra)
        self.git(place, "add", ".")
        self.git(place, "commit", "-q", "--allow-empty", "-m", "change")

    def copy(self, name, how="full"):
        depth = ["--depth", "1"] * (how == "shallow")
        self.git(self.folder, "clone", "-q", *depth, f"file://{self.origin}", name)
        if how == "files":
            shutil.rmtree(self.folder / name / ".git")
            os.utime(self.folder / name / "inventory.yaml", (next(self.clock),) * 2)
        return self.folder / name


def refusal(place):
    try:
        with Project(place / "inventory.yaml").state(write=True):
            return None
    except ProvisionError as error:
        assert "is a stale copy" in str(error)
        return str(error)


@pytest.fixture(params=[60, 0], ids=["minutes apart", "in one second"])
def team(tmp_path, request):
    return Team(tmp_path, request.param)


@pytest.mark.parametrize("cron_has", ["full", "shallow", "files"])
@pytest.mark.parametrize("ci_has", ["full", "shallow", "files"])
def test_a_removed_administrator_is_not_put_back(team, ci_has, cron_has):
    cron = team.copy("cron", cron_has)
    assert not refusal(cron)
    team.commit(team.origin, "alice")
    assert not refusal(team.copy("ci", ci_has))
    assert refusal(cron)
    team.commit(team.origin, "alice, carol")
    assert not refusal(team.copy("cron after a pull", cron_has))


@pytest.mark.parametrize("cron_has", ["full", "shallow"])
def test_nor_by_a_commit_that_was_never_applied(tmp_path, cron_has):
    team = Team(tmp_path, 60)
    cron = team.copy("cron", cron_has)
    team.commit(team.origin, "alice, bob, dave")
    team.commit(team.origin, "alice")
    assert not refusal(team.copy("ci", "shallow"))
    assert refusal(cron)


def test_nor_by_new_work_on_a_stale_checkout_until_it_says_so(team):
    stale = team.copy("stale")
    team.commit(team.origin, "alice")
    assert not refusal(team.copy("ci", "shallow"))
    team.edit(stale, "alice, bob, carol")
    assert refusal(stale)
    team.commit(stale)
    team.commit(stale, "alice, bob, carol", refusal(stale).split("`")[-2] + "\n")
    assert not refusal(stale)
    assert refusal(team.folder / "ci")


def test_a_revert_is_applied_and_what_it_reverts_is_not(team):
    assert not refusal(team.copy("first", "shallow"))
    team.commit(team.origin, "alice, mallory")
    between = team.copy("between")
    team.commit(team.origin, "alice, bob")
    assert not refusal(team.copy("reverted", "shallow"))
    assert refusal(between)


def test_an_old_job_that_runs_again_in_the_same_folder_is_refused(team):
    team.commit(team.origin, "alice")
    ci = team.copy("ci")
    assert not refusal(ci)
    team.git(ci, "checkout", "-q", "HEAD~1")
    assert refusal(ci)
    team.git(ci, "checkout", "-q", "main")
    team.git(ci, "revert", "--no-edit", "HEAD")
    assert not refusal(ci)


def test_a_squashed_branch_counts_as_applied(team):
    branch = team.copy("branch")
    team.commit(branch, "alice, carol")
    team.commit(branch, "alice")
    assert not refusal(branch)
    team.commit(team.origin, "alice")
    team.commit(team.origin, "alice, dave")
    assert not refusal(team.copy("ci"))


def test_uncommitted_changes_are_not_undone_by_another_commit(team):
    ann = team.copy("ann")
    team.edit(ann, "alice")
    assert not refusal(ann)
    team.commit(team.origin)
    assert "uncommitted changes" in refusal(team.copy("ci", "shallow"))
    team.git(ann, "checkout", ".")
    assert not refusal(ann)


def test_a_playbook_counts_as_part_of_the_inventory(team):
    (team.origin / "own").mkdir()
    (team.origin / "own/a.yaml").write_text("service_accounts: [etl]\n")
    team.commit(team.origin, "alice", "playbooks: own\n")
    cron = team.copy("cron")
    (team.origin / "own/a.yaml").write_text("service_accounts: []\n")
    team.commit(team.origin)
    assert not refusal(team.copy("ci", "shallow"))
    assert refusal(cron)
