# Prometheus rules for the metrics of `provision status --prometheus`.
groups:
  - name: provision
    rules:
      - alert: ProvisionMetricsMissing
        expr: absent(provision_last_success_timestamp_seconds)
        for: 1h
        annotations:
          summary: No metrics come from provision. Check provision-apply.timer.
      - alert: ProvisionApplyFailed
        expr: provision_last_run_failed == 1
        annotations:
          summary: The last provision apply failed. Run provision status --check.
      - alert: ProvisionApplyOverdue
        expr: time() - provision_last_success_timestamp_seconds > 36 * 3600
        annotations:
          summary: provision apply has not succeeded for 36 hours.
      - alert: ProvisionNeedsAttention
        expr: provision_needs_attention == 1
        for: 1h
        annotations:
          summary: Someone has to act. provision status --check says why.
      - alert: ProvisionCertificateExpiring
        expr: min by (instance) (provision_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        annotations:
          summary: A certificate ends within 14 days. Run provision apply.
      - alert: ProvisionBackupOld
        expr: time() - provision_last_backup_timestamp_seconds > 30 * 86400
        annotations:
          summary: The state has had no backup for 30 days. Run provision backup.
