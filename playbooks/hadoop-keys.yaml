# What Hadoop makes of keys that the other playbooks do not set.

# It takes either name for the same setting, and the later one in the file wins.
deprecated:
  dfs.permissions.enabled: [dfs.permissions]
  dfs.permissions.superusergroup: [dfs.permissions.supergroup]
  hadoop.zk.acl: [yarn.resourcemanager.zk-acl]
  mapreduce.cluster.acls.enabled: [mapred.acls.enabled]
  mapreduce.job.end-notification.url: [job.end.notification.url]
  security.job.client.protocol.acl: [security.job.submission.protocol.acl]

acls:
  "*.protocol.acl": security.service.authorization.default.acl
