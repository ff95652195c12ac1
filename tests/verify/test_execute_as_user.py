"""Azkaban's setuid program. Only its owner and mode are judged, so an empty file stands in for it."""

import pytest

from tests.lab import Lab
from tests.verify.report import Report

pytestmark = pytest.mark.lab

HOST, PROGRAM = "jobs.lab.test", "/opt/azkaban/native/execute-as-user"


def test_verify_fails_until_azkaban_alone_can_run_it():
    with Lab([HOST], accounts=["azkaban"]) as lab:
        lab.provision(
            "apply", "--yes", inventory=lab.inventory("hadoop: {}\ngroups: {all: {roles: [azkaban]}}")
        )

        def fault():
            return Report(lab, "--only", "settings").only_failure("executor", HOST)

        assert f"{PROGRAM} is missing" in fault()
        for group, mode, cause in [
            ("azkaban", 0o550, "azkaban cannot run jobs"),
            ("azkaban", 0o6055, "become root"),
            ("hadoop", 0o6050, "become root"),
        ]:
            lab.hosts[0].write(PROGRAM, "", group=group, mode=mode)
            assert cause in fault()
        lab.hosts[0].run(f"chown root:azkaban {PROGRAM}; chmod 6050 {PROGRAM}")
        report = Report(lab)
        assert report.passed and ("executor", HOST) in report.where("ok")
