from provision.verify import report
from provision.verify.findings import Finding

HOSTS = [f"n{number:04}.example.com" for number in range(1000)]


def test_like_findings_share_a_row_and_failures_come_first():
    findings = [Finding("login", host, "ok", "", "") for host in HOSTS[:400]]
    findings += [Finding("login", host, "failed", f"hdfs/{host} is stale.", "Apply.") for host in HOSTS[400:]]
    assert report.rows(findings, detail=False) == [
        ("login", "FAILED", "n0400.example.com +599", "hdfs/_HOST is stale. Apply."),
        ("login", "ok", "400 hosts", ""),
    ]
    assert len(report.rows(findings, detail=True)) == 1000
    assert report.summary(findings) == "400 ok, 600 failed on 600 hosts, 0 warnings, 0 not checked."


def test_unlike_findings_are_cut_short_and_counted():
    findings = [Finding("files", host, "failed", f"fault {at}.", "Apply.") for at, host in enumerate(HOSTS)]
    rows = report.rows(findings, detail=False)
    assert len(rows) == report.MOST_ROWS_PER_CHECK + 1
    assert rows[-1][-1] == "980 more; see them with --detail."


def test_a_run_passes_only_if_something_was_proved_and_nothing_was_blocked():
    good, waiting = Finding("ssh", "a", "ok", "", ""), Finding("https", "a", "not checked", "Closed.", "")
    blocked = Finding("login", "a", "not checked", "No kinit.", "Install it.", blocked=True)
    assert report.passed([good, waiting])
    assert not report.passed([waiting])
    assert not report.passed([good, blocked])
    assert report.summary([good, blocked]).endswith("could not run on every host: login.")
