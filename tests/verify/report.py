import json


class Report:
    """What `provision verify --json` said."""

    def __init__(self, lab, *arguments, **options):
        done = lab.provision("verify", "--json", *arguments, expect=None, **options)
        assert done.stdout, done.stderr
        said = json.loads(done.stdout)
        self.findings, self.passed = said["findings"], said["ok"]
        self.blocked = {(each["check"], each["host"]) for each in self.findings if each.get("blocked")}
        assert self.passed == (not self.where("failed") and not self.blocked)
        assert done.returncode == (0 if self.passed else 1)

    def where(self, result):
        """Each (check, host) with this result, and the causes."""
        found = {}
        for each in self.findings:
            if each["result"] == result:
                assert each["remedy"] or result in ("ok", "not checked")
                key = each["check"], each["host"]
                found[key] = f"{found.get(key, '')} {each['cause']}".strip()
        return found

    def only_failure(self, check, host):
        failures = self.where("failed")
        assert list(failures) == [(check, str(host))], failures
        return failures[check, str(host)]
