# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1h
tests:
  - interval: 1h
    input_series:
      - {series: provision_last_success_timestamp_seconds, values: 0x2}
    alert_rule_test:
      - {alertname: ProvisionMetricsMissing, eval_time: 2h, exp_alerts: []}
      - alertname: ProvisionMetricsMissing
        eval_time: 5h
        exp_alerts:
          - exp_annotations:
              summary: No metrics come from provision. Check provision-apply.timer.
  - interval: 1h
    input_series:
      - {series: provision_last_run_failed, values: 0 1}
    alert_rule_test:
      - {alertname: ProvisionApplyFailed, eval_time: 0h, exp_alerts: []}
      - alertname: ProvisionApplyFailed
        eval_time: 1h
        exp_alerts:
          - exp_annotations:
              summary: The last provision apply failed. Run provision status --check.
  - interval: 1h
    input_series:
      - {series: provision_last_success_timestamp_seconds, values: 0x40}
    alert_rule_test:
      - {alertname: ProvisionApplyOverdue, eval_time: 36h, exp_alerts: []}
      - alertname: ProvisionApplyOverdue
        eval_time: 37h
        exp_alerts:
          - exp_annotations:
              summary: provision apply has not succeeded for 36 hours.
  - interval: 1h
    input_series:
      - {series: provision_needs_attention, values: 0 1 1}
    alert_rule_test:
      - {alertname: ProvisionNeedsAttention, eval_time: 1h, exp_alerts: []}
      - alertname: ProvisionNeedsAttention
        eval_time: 2h
        exp_alerts:
          - exp_annotations:
              summary: Someone has to act. provision status --check says why.
  - interval: 1h
    input_series:
      - {series: provision_certificate_expiry_timestamp_seconds, values: 1296000x30}
    alert_rule_test:
      - {alertname: ProvisionCertificateExpiring, eval_time: 24h, exp_alerts: []}
      - alertname: ProvisionCertificateExpiring
        eval_time: 25h
        exp_alerts:
          - exp_annotations:
              summary: A certificate ends within 14 days. Run provision apply.
  - interval: 1h
    input_series:
      - {series: provision_last_backup_timestamp_seconds, values: 0x730}
    alert_rule_test:
      - {alertname: ProvisionBackupOld, eval_time: 30d, exp_alerts: []}
      - alertname: ProvisionBackupOld
        eval_time: 30d1h
        exp_alerts:
          - exp_annotations:
              summary: The state has had no backup for 30 days. Run provision backup.
