"""An older inventory never undoes a newer one, however it was checked out. git is the real one."""

import os
import shutil
from itertools import count

import pytest

from provision.commands.backup import back_up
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


def test_a_playbook_that_several_clusters_share_counts_too(team):
    for name in "own", "prod":
        (team.origin / name).mkdir()
    (team.origin / "own/a.yaml").write_text("service_accounts: [etl]\n")
    team.commit(team.origin / "prod", "alice", "playbooks: ../own\n")
    team.commit(team.origin)
    cron = team.copy("cron")
    (team.origin / "own/a.yaml").write_text("service_accounts: []\n")
    team.commit(team.origin)
    assert not refusal(team.copy("ci") / "prod")
    assert refusal(cron / "prod")


def test_a_playbook_counts_as_part_of_the_inventory(team):
    (team.origin / "own").mkdir()
    (team.origin / "own/a.yaml").write_text("service_accounts: [etl]\n")
    team.commit(team.origin, "alice", "playbooks: own\n")
    cron = team.copy("cron")
    (team.origin / "own/a.yaml").write_text("service_accounts: []\n")
    team.commit(team.origin)
    assert not refusal(team.copy("ci", "shallow"))
    assert refusal(cron)


@pytest.mark.parametrize("how", ["full", "shallow"])
def test_a_branch_from_before_a_removal_is_refused_though_its_commit_is_later(tmp_path, how):
    """Taking mallory out again gives the very file that the branch has in its history."""
    team = Team(tmp_path, 60)
    team.commit(team.origin, "alice, bob, mallory")
    team.git(team.origin, "branch", "stale")
    team.commit(team.origin, "alice, bob")
    assert not refusal(team.copy("ci", "shallow"))
    team.git(team.origin, "checkout", "-q", "stale")
    team.commit(team.origin, "alice, bob, mallory, carol")
    assert refusal(team.copy("branch", how))


def test_in_the_same_folder_an_amended_commit_is_later_but_another_branch_is_not(tmp_path):
    team = Team(tmp_path, 60)
    team.git(team.origin, "branch", "stale")
    team.commit(team.origin, "alice")
    assert not refusal(team.origin)
    team.edit(team.origin, "alice, dave")
    team.git(team.origin, "commit", "-qa", "--amend", "-m", "change")
    assert not refusal(team.origin)
    team.git(team.origin, "checkout", "-q", "stale")
    team.commit(team.origin, "alice, bob, carol")
    assert refusal(team.origin)


def test_supersedes_holds_only_once(team):
    stale = team.copy("stale")
    team.commit(team.origin, "alice")
    assert not refusal(team.origin)
    team.commit(stale, "alice, bob", refusal(stale).split("`")[-2] + "\n")
    assert not refusal(stale)
    team.commit(team.origin, "alice", refusal(team.origin).split("`")[-2] + "\n")
    assert not refusal(team.origin)
    team.commit(team.origin, "alice")  # The line is deleted again.
    assert not refusal(team.origin)
    assert refusal(stale)


def test_an_old_file_is_not_made_new_by_fetching_around_it(team):
    cron = team.copy("cron")
    assert not refusal(cron)
    team.commit(team.origin, "alice")
    assert not refusal(team.copy("ci"))
    team.git(cron, "fetch", "-q")
    team.git(cron, "reset", "-q", "origin/main")
    assert refusal(cron)


def test_an_inventory_that_is_a_link_goes_by_the_file_that_it_leads_to(team):
    team.git(team.origin, "mv", "inventory.yaml", "prod.yaml")
    (team.origin / "inventory.yaml").symlink_to("prod.yaml")
    team.commit(team.origin)
    cron = team.copy("cron")
    team.commit(team.origin, "alice")
    assert not refusal(team.copy("ci"))
    assert refusal(cron)


def test_an_inventory_that_git_ignores_is_a_plain_file_beside_tracked_playbooks(team):
    (team.origin / "own").mkdir()
    (team.origin / "own/a.yaml").write_text("service_accounts: [etl]\n")
    (team.origin / ".gitignore").write_text("inventory.yaml\n")
    team.git(team.origin, "rm", "-q", "inventory.yaml")
    team.commit(team.origin)
    cron, ci = team.copy("cron"), team.copy("ci")
    for place, admins in (cron, "alice, bob"), (ci, "alice"):
        team.edit(place, admins, "playbooks: own\n")
        assert not refusal(place)
    assert refusal(cron)


def test_a_state_that_checkouts_share_through_a_link_is_guarded(team):
    (shared := team.folder / "state").mkdir(mode=0o700)
    cron, ci = team.copy("cron", "files"), team.copy("ci", "files")
    for place, host in (cron, "a"), (ci, "b"):
        (place / "inventory.yaml").write_text(f"realm: X.TEST\nhosts: [{host}.x.test]\n")
        (place / ".provision").symlink_to(shared)
        assert not refusal(place)
    assert refusal(cron)


@pytest.mark.parametrize("how", ["full", "shallow"])
def test_a_branch_that_leaves_the_inventory_alone_does_not_hold_up_the_next_change(tmp_path, how):
    team = Team(tmp_path, 60)
    branch = team.copy("branch")
    assert not refusal(branch)
    team.commit(branch)
    assert not refusal(branch)
    team.commit(team.origin, "alice")
    assert not refusal(team.copy("ci", how))


def test_a_backup_does_not_make_its_inventory_the_newest(tmp_path):
    team = Team(tmp_path, 60)
    cron, ann = team.copy("cron"), team.copy("ann")
    assert not refusal(cron)
    team.edit(ann, "alice")
    back_up(Project(ann / "inventory.yaml"), tmp_path / "saved", lambda: "tulip anvil orbit seven")
    assert not refusal(cron)
