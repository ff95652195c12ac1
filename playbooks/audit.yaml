# The job audit collector. Its facts come from the inventory's `audit:` section.
directories:
  audit: /etc/provision-audit

files:
  audit.keytab: {kind: keytab, directory: audit, owner: audit, group: audit, mode: "0400"}
  audit-trust.pem: {kind: pem-trust, directory: audit, owner: root, group: audit, mode: "0444"}
  # It comes with the keytab, since the collector needs it whoever manages Hadoop's settings.
  audit.properties: {kind: settings, syntax: properties, part: keytabs, directory: audit, owner: root, group: audit, mode: "0440"}

identities:
  audit: {principal: "audit{{service_suffix}}/_HOST", keytab: audit.keytab, user: audit}

roles:
  audit: {identities: [audit], keystore: false}

rules:
  - roles: [audit]
    files: [audit-trust.pem]
    settings:
      audit.properties:
        principal: "{{audit.login}}"
        keytab: "{{audit.keytab}}"
        trust: ""
        history: "{{audit_history}}"
        listen: "{{audit_listen}}"
        port: "{{audit_port}}"
        poll_seconds: "{{audit_poll_seconds}}"
        database: "{{audit_database}}"
        webhook: "{{audit_webhook}}"
        rules: "{{audit_rules}}"
  - roles: [audit]
    when: [tls]
    settings:
      audit.properties:
        trust: "{{path.audit-trust.pem}}"

  - roles: [jobhistory]
    when: [history_readers]
    settings:
      mapred-site.xml:
        provision.history-reader.{{jobhistory.user}}: "{{audit_user}}"
        provision.history-reader.root: "{{audit_user}}"

  # A job takes this from the host that submits it.
  - roles: [client]
    when: [audit_notification_url]
    settings:
      mapred-site.xml:
        mapreduce.job.end-notification.url: "{{audit_notification_url}}"
  # By default Hive answers a plain SELECT itself, with no job for the collector to see.
  - roles: [hive-client]
    when: [audit_notification_url]
    settings:
      hive-site.xml:
        hive.fetch.task.conversion: {value: none, merge: default}
