# Hadoop's core: RPC, the web ports, name rules, proxy users and who may call which protocol.
files:
  core-site.xml: &site {kind: settings, keep_access: true, directory: hadoop, owner: root, group: hadoop, mode: "0644"}
  hadoop-policy.xml: *site
  hadoop-env.sh: {<<: *site, syntax: shell}
  # Whoever reads it can sign a web cookie for any user, so it must open no other host.
  http-cookie.secret:
    {kind: secret, per_host: true, directory: hadoop, owner: root, group: hadoop, mode: "0440", shared_by: hadoop-daemon}

roles:
  hadoop-daemon: {includes: [client]}

rules:
  - roles: [hadoop-daemon]
    when: [naming=ambari]
    identities: [spnego]
  - roles: [hadoop-daemon]
    when: [hadoop]
    identities: [spnego]
    files: [http-cookie.secret]

  - roles: [client]
    settings:
      core-site.xml:
        hadoop.security.authentication: kerberos
        hadoop.security.authorization: "true"
        hadoop.rpc.protection: "{{protection}}"
        hadoop.security.auth_to_local: {value: "{{name_rules}}", merge: include, separator: "\n"}
        # Without these the web ports believe `?user.name=`, even with Kerberos on RPC.
        hadoop.http.filter.initializers:
          value: org.apache.hadoop.security.AuthenticationFilterInitializer
          merge: include
          replaces: [org.apache.hadoop.http.lib.StaticUserWebFilter]
        hadoop.http.authentication.type: kerberos
        hadoop.http.authentication.simple.anonymous.allowed: "false"
        hadoop.http.authentication.kerberos.principal: "{{spnego.principal}}"
        hadoop.http.authentication.kerberos.keytab: "{{spnego.keytab}}"
        hadoop.http.authentication.signature.secret.file: "{{path.http-cookie.secret}}"
  - roles: [hadoop-daemon]
    when: [load_balancer, "version=2,3"]
    settings:
      core-site.xml:
        # Every HTTP/ principal in the keytab, so the balancer's too.
        hadoop.http.authentication.kerberos.principal: "*"
  - roles: [client]
    when: [tls, "version=2,3"]
    settings:
      core-site.xml:
        hadoop.ssl.server.conf: "{{name.ssl-server.xml}}"
        hadoop.ssl.client.conf: "{{name.ssl-client.xml}}"
        hadoop.ssl.hostname.verifier: {value: DEFAULT, merge: default, replaces: [ALLOW_ALL]}
  - roles: [client]
    when: [tls, version=2]
    settings:
      core-site.xml:
        hadoop.ssl.enabled.protocols: {value: TLSv1.2, merge: default, replaces: [TLSv1]}

  # Hive's and HBase's servers each decide for themselves who may act for others.
  - roles: [hadoop-daemon, hive-metastore, hiveserver2, hbase-master, hbase-regionserver]
    for_each: proxy_users
    settings:
      core-site.xml:
        hadoop.proxyuser.{{proxy}}.hosts: "{{proxy.hosts}}"
        # Both, even if empty: a `*` left in either would let it act for anyone.
        hadoop.proxyuser.{{proxy}}.groups: "{{proxy.groups}}"
        hadoop.proxyuser.{{proxy}}.users: "{{proxy.users}}"

  # The protocols that tasks call with tokens, under job and attempt names, stay open to any valid token.
  - roles: [hadoop-daemon]
    settings:
      hadoop-policy.xml:
        security.datanode.protocol.acl: &hdfs {users: ["{{namenode.user}}"]}
        security.inter.datanode.protocol.acl: *hdfs
        security.namenode.protocol.acl: &hdfs_admins
          users: ["{{namenode.user}}", "{{admins.users}}"]
          groups: &admin_groups ["{{admins.groups}}", "{{superuser_group}}"]
        security.refresh.policy.protocol.acl: &admins
          users: ["{{namenode.user}}", "{{resourcemanager.user}}", "{{jobhistory.user}}", "{{admins.users}}"]
          groups: *admin_groups
        security.admin.operations.protocol.acl: *admins
  - roles: [hadoop-daemon]
    when: [version=1]
    settings:
      hadoop-policy.xml:
        security.inter.tracker.protocol.acl: {users: ["{{tasktracker.user}}"]}
        security.refresh.usertogroups.mappings.protocol.acl: *admins
  - roles: [hadoop-daemon]
    when: ["version=2,3"]
    settings:
      hadoop-policy.xml:
        security.datanode.lifeline.protocol.acl: *hdfs
        security.qjournal.service.protocol.acl: *hdfs
        security.interqjournal.service.protocol.acl: *hdfs
        security.resourcetracker.protocol.acl: {users: ["{{nodemanager.user}}"]}
        security.ha.service.protocol.acl: *admins
        security.zkfc.protocol.acl: *hdfs_admins
        security.reconfiguration.protocol.acl: *hdfs_admins
        security.refresh.user.mappings.protocol.acl: *admins
        security.refresh.callqueue.protocol.acl: *admins
        security.refresh.generic.protocol.acl: *admins
        security.resourcemanager-administration.protocol.acl: *admins
        security.mrhs.admin.refresh.protocol.acl: *admins

  # Hadoop's default admits everyone. Writing that down would undo a limit that is already there.
  - roles: [hadoop-daemon]
    when: [users.named]
    settings:
      hadoop-policy.xml:
        security.client.protocol.acl: &cluster_users
          users: ["{{users.users}}", "{{service_users}}", "{{admins.users}}"]
          groups: ["{{users.groups}}", "{{admins.groups}}", "{{superuser_group}}"]
        security.client.datanode.protocol.acl: *cluster_users
  - roles: [hadoop-daemon]
    when: [users.named, version=1]
    settings:
      hadoop-policy.xml:
        security.job.submission.protocol.acl: *cluster_users
  - roles: [hadoop-daemon]
    when: [users.named, "version=2,3"]
    settings:
      hadoop-policy.xml:
        security.applicationclient.protocol.acl: *cluster_users
        security.applicationhistory.protocol.acl: *cluster_users
        security.job.client.protocol.acl: *cluster_users
        security.mrhs.client.protocol.acl: *cluster_users
        security.get.user.mappings.protocol.acl: *cluster_users
