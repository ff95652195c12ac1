directories:
  zookeeper: /etc/zookeeper/conf

files:
  zookeeper.keytab: &keytab {kind: keytab, directory: zookeeper, owner: zookeeper, group: hadoop, mode: "0400"}
  zk.service.keytab: {<<: *keytab, directory: keytabs}
  zookeeper.jaas: &jaas {kind: settings, syntax: jaas, directory: zookeeper, owner: root, group: root, mode: "0644"}
  zookeeper-client.jaas: *jaas
  zoo.cfg: {<<: *jaas, syntax: properties, keep_access: true}
  java.env: {<<: *jaas, syntax: shell, keep_access: true}

identities:
  zookeeper:
    principal: zookeeper/_HOST
    keytab: zookeeper.keytab
    user: zookeeper
    powerless: true  # So it keeps the name that every client expects.
    ambari: {principal: zookeeper/_HOST, keytab: zk.service.keytab}

roles:
  zookeeper:
    identities: [zookeeper]
    keystore: optional
    restart_order: 10
    health:
      keep: majority
      # `srvr` is the one command that ZooKeeper allows by default. It has no mode while it is out of the quorum.
      functions: |
        mode() {
          run_java org.apache.zookeeper.client.FourLetterWordMain \
            "$(setting clientPortAddress "$HOST")" "$(setting clientPort 2181)" srvr | grep '^Mode: '
        }
      ready: mode
      active: mode | grep leader

rules:
  - roles: [zookeeper]
    when: [zookeeper_sasl]
    settings:
      zookeeper.jaas:
        Server: &login {value: '{{keytab_login}} keyTab="{{zookeeper.keytab}}" principal="{{zookeeper.login}}";', merge: module}
        QuorumServer: *login
        QuorumLearner: *login
      zookeeper-client.jaas:
        Client: {value: "{{ticket_login}};", merge: module}
      java.env:
        SERVER_JVMFLAGS: -Djava.security.auth.login.config={{path.zookeeper.jaas}}
        CLIENT_JVMFLAGS: -Djava.security.auth.login.config={{path.zookeeper-client.jaas}}
      zoo.cfg:
        authProvider.1: &provider org.apache.zookeeper.server.auth.SASLAuthenticationProvider
        # So that one ACL entry, such as sasl:hdfs, fits that service on every host.
        kerberos.removeHostFromPrincipal: "true"
        kerberos.removeRealmFromPrincipal: "true"
        security.auth_to_local: {value: "{{realm_rule.users}} {{realm_rule.services}}", merge: default}
        sessionRequireClientSASLAuth: "true"
        quorum.auth.enableSasl: "true"
        quorum.auth.learnerRequireSasl: "true"
        quorum.auth.serverRequireSasl: "true"
        quorum.auth.kerberos.servicePrincipal: "{{zookeeper.service}}/_HOST"
  - roles: [zookeeper]
    when: [zookeeper_sasl]
    found: {zoo.cfg: [{key: authProvider.1, is_not: [*provider]}]}
    settings:
      zoo.cfg: {authProvider.1: {merge: replace}, authProvider.sasl: *provider}
  # A server whose section has a Kerberos login offers no other mechanism.
  - roles: [zookeeper]
    found: {zookeeper.jaas: [{key: Server, is: ["*DigestLoginModule*"]}, {key: Server, is_not: ["*Krb5LoginModule*"]}]}
    warn: >-
      ZooKeeper takes either Kerberos or digest logins, so its digest users will be locked out. Give them principals of the
      same names, which their ACLs then fit, or set `hadoop.zookeeper_sasl: false`.
  - roles: [zookeeper]
    found: {zoo.cfg: [{key: sessionRequireClientSASLAuth, default: "false", is_not: ["true"]}]}
    warn: Clients of ZooKeeper that have no ticket will be locked out, including those that use `addauth digest`.
  - roles: [zookeeper]
    when: [zookeeper_sasl, named]
    settings:
      zoo.cfg:
        security.auth_to_local:
          value: "{{service_rules.lines}}"
          merge: include
          separator: "\n"
          replaces: ["{{realm_rule.users}} {{realm_rule.services}}"]
