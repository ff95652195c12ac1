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
        as_stranger() {
          { cat; echo quit; } | run_java -Dzookeeper.sasl.client=false org.apache.zookeeper.ZooKeeperMain \
            -server "$(setting clientPortAddress "$HOST"):$(setting clientPort 2181)" 2>&1
        }
        own_znodes() { printf '%s\n' / /zookeeper /zookeeper/quota; }
        # Prints those of the znodes on its input that anyone can change. getAcl does not say which one
        # it answers for, so each comes after a question whose error names it.
        writable() {
          while read -r path; do printf 'stat "/zookeeper/config/-%s"\ngetAcl "%s"\n' "${path%/}" "$path"; done |
            as_stranger | awk '
              sub(/.*does not exist: .zookeeper.config.-/, "") { path = $0 == "" ? "/" : $0 }
              is_anyone && /^: .*[cdwa]/ { print path }
              { is_anyone = /world,.anyone/ }
              END { if (path == "") { print "it does not answer" | "cat >&2"; exit 2 } }'
        }
      ready: mode
      active: mode | grep leader
      votes: if settings | grep -qE 'observer|^dynamicConfigFile='; then mode | grep -v observer; fi
    # ZooKeeper makes its own znodes open to all, and no setting changes that.
    harden:
      when: [zookeeper_public]
      risk: writable-znodes
      shown_as: setAcl {/,/zookeeper,/zookeeper/quota} world:anyone:r,sasl:authenticated:cdrwa
      check: |
        case $VERSION in 3.[0-5].*) exit 0 ;; esac
        [ "$(setting sessionRequireClientSASLAuth)" != true ] || exit 0
        [ -n "$(setting letAnySaslUserDoX)" ] || exit 3
        top=$(echo ls / | as_stranger | sed -n 's/^\[\(.*\)\]$/, \1/p' | sed 's|, |\n/|g')
        open=$(printf '%s\n' "$(own_znodes)$top" | sort -u | writable) || exit 2
        [ -z "$open" ] || { echo "anyone can change $(echo "$open" | paste -sd ' ')"; exit 1; }
      command: |
        acl=world:anyone:r,sasl:$(setting letAnySaslUserDoX):cdrwa
        own_znodes | writable | while read -r path; do echo "setAcl $path $acl"; done | as_stranger >/dev/null
        open=$(own_znodes | writable) && [ -z "$open" ]

risks:
  writable-znodes:
    effect: whoever reaches ZooKeeper can add or delete znodes there, with no login
    remedy: >-
      `provision apply` closes ZooKeeper's own when it first finds it running. For any that are left, run
      `setAcl PATH world:anyone:r,sasl:authenticated:cdrwa` in zkCli.sh, with the name of its service in place of
      `authenticated` if it has one, and with -R below the root.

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
  # Then each znode's ACL is all that keeps a stranger out. `sasl:authenticated` stands for all who have logged in.
  - roles: [zookeeper]
    when: [zookeeper_public]
    settings:
      zoo.cfg: {sessionRequireClientSASLAuth: "false", letAnySaslUserDoX: {value: authenticated, merge: default}}
  - roles: [zookeeper]
    when: [not zookeeper_public]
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
