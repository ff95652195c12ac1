# Hadoop's key server. Its files are its own, so that HDFS's superuser cannot read the keys of encryption zones.
gives_way: true

files:
  kms.keytab: &keytab {kind: keytab, directory: hadoop, owner: kms, group: hadoop, mode: "0400"}
  kms.service.keytab: {<<: *keytab, directory: keytabs}
  kms-site.xml: &site {kind: settings, keep_access: true, directory: hadoop, owner: kms, group: hadoop, mode: "0600"}
  kms-acls.xml: {<<: *site, owner: root, mode: "0644"}

identities:
  # It calls none of Hadoop's daemons, so they need not know it as a user. Several KMSs log in to ZooKeeper with it.
  kms:
    principal: "kms{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: kms.keytab
    ambari: {principal: kms/_HOST, keytab: kms.service.keytab}

roles:
  kms:
    includes: [client]
    identities: [kms]
    keystore: own
    tokens: {name: KMS delegation token, days: 7, setting: hadoop.kms.authentication.delegation-token.max-lifetime.sec}
    restart_order: 25
    tls_ports: [{port: 9600, when: [hadoop]}]
    when: [version=3]
    reloads: {keystore: "3.3.1", truststore: true, files: [kms-acls.xml]}
    health: {keep: one}

deprecated:
  hadoop.security.key.provider.path: [dfs.encryption.key.provider.uri]

keytab_keys:
  kms: [hadoop.kms.authentication.kerberos.keytab]

rules:
  - roles: [kms]
    when: [hadoop]
    identities: [spnego]
    settings:
      kms-site.xml:
        hadoop.kms.authentication.type: kerberos
        hadoop.kms.authentication.kerberos.principal: "{{spnego.login}}"
        hadoop.kms.authentication.kerberos.keytab: "{{spnego.keytab}}"
        hadoop.kms.authentication.kerberos.name.rules: {value: "{{name_rules}}", merge: include, separator: "\n"}
        hadoop.kms.key.authorization.enable: "true"
        hadoop.kms.http.administrators: &admins {users: ["{{admins.users}}"], groups: ["{{admins.groups}}"], merge: default, replaces: ["*"]}
        hadoop.security.instrumentation.requires.admin: {value: "true", merge: default}
      # Hadoop ships this file with `*` everywhere. A key's own ACLs, and the default one for reading data, are the operator's.
      kms-acls.xml:
        hadoop.kms.acl.GET: *admins  # A key's own bytes, which no client of HDFS needs.
        default.key.acl.MANAGEMENT: *admins
        whitelist.key.acl.MANAGEMENT: *admins
        whitelist.key.acl.READ: {<<: *admins, users: ["{{namenode.user}}", "{{admins.users}}"], replaces: []}
        whitelist.key.acl.GENERATE_EEK: &hdfs {users: ["{{namenode.user}}"], merge: default}
        hadoop.kms.blacklist.DECRYPT_EEK: *hdfs
  - {roles: [kms], when: [load_balancer], settings: {kms-site.xml: {hadoop.kms.authentication.kerberos.principal: "*"}}}
  - roles: [kms]
    when: [tls]
    settings:
      kms-site.xml:
        hadoop.kms.ssl.enabled: "true"
        hadoop.ssl.server.conf: "{{name.ssl-server.xml}}"
  - roles: [kms]
    for_each: proxy_users
    settings:
      kms-site.xml:
        hadoop.kms.proxyuser.{{proxy}}.hosts: "{{proxy.hosts}}"
        hadoop.kms.proxyuser.{{proxy}}.groups: "{{proxy.groups}}"
        hadoop.kms.proxyuser.{{proxy}}.users: "{{proxy.users}}"

  - roles: [client]
    when: [kms_hosts, not tls]
    settings:
      core-site.xml:
        hadoop.security.key.provider.path: {value: "kms://http@{{kms_hosts}}:{{port.kms}}/kms", merge: default}
  - roles: [client]
    when: [kms_hosts, tls]
    settings:
      core-site.xml:
        hadoop.security.key.provider.path: {value: "kms://https@{{kms_hosts}}:{{port.kms}}/kms", merge: https}
