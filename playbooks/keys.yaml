# What products make of their keys, whoever sets them.

# Hadoop takes either name for the same setting, and the later one in the file wins.
deprecated:
  dfs.permissions.enabled: [dfs.permissions]
  dfs.permissions.superusergroup: [dfs.permissions.supergroup]
  hadoop.zk.acl: [yarn.resourcemanager.zk-acl]
  mapreduce.cluster.acls.enabled: [mapred.acls.enabled]
  mapreduce.job.end-notification.url: [job.end.notification.url]
  security.job.client.protocol.acl: [security.job.submission.protocol.acl]
  yarn.webapp.filter-entity-list-by-user: [yarn.resourcemanager.display.per-user-apps]

acls:
  "*.protocol.acl": security.service.authorization.default.acl

# Where one of these is set, Hadoop takes its stores' passwords from there.
password_sources: [hadoop.security.credential.provider.path]

# Their values are names, paths or words from a fixed list.
harmless: [
  "*principal", "*keytab", "*keytab?file", "*location", "*type", "*class", "*classes", "*address", "*hosts", "*group", "*groups",
  "*users", "*protocol", "*protocols", "*mechanisms", "*listeners", "*realm", "*/kdc",
  "*authentication", "*authorization", "*protection", "*policy", "*administrators", "*auth_to_local",
  "*protocol.acl", "*admin.acl", "*acl_administer_queue", "*acl_submit_applications", "*acl-administer-jobs", "*acl-submit-job",
  "*/aclsubmitapps", "*/acladministerapps",
]

# They move a port that may serve TLS. Rotations and `verify` look at each such port that is open.
tls_port_keys: [
  "*https*address*", "*https*port", "*ssl*port", "*secure*port", listeners, mapreduce.shuffle.port,
  "*.info.port", "*.webui.port", "*.http.port", "*/http_port", "*jetty.port", gateway.port,
]

# Daemons that disagree on one of these cannot talk to each other, so it cannot change one daemon at a time.
not_rolling: [hadoop.security.authentication, hadoop.rpc.protection, quorum.auth.serverRequireSasl]
