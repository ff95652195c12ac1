directories:
  hbase: /etc/hbase/conf

files:
  hbase.keytab: &keytab {kind: keytab, directory: hbase, owner: hbase, group: hadoop, mode: "0400"}
  hbase.service.keytab: {<<: *keytab, directory: keytabs}
  hbase-site.xml: &site {kind: settings, keep_access: true, directory: hbase, owner: root, group: root, mode: "0644"}
  hbase-env.sh: {<<: *site, syntax: shell}
  hbase.jaas: &jaas {<<: *site, syntax: jaas, keep_access: false}
  hbase-client.jaas: *jaas
  # HBase loads only this name. Its own folder comes first on its class path, so Hadoop's file is never opened.
  hbase-ssl-server.xml:
    {kind: settings, part: tls, name: ssl-server.xml, directory: hbase, owner: hbase, group: hadoop, mode: "0400"}

identities:
  hbase:
    principal: "hbase{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: hbase.keytab
    user: hbase
    ambari: {principal: hbase/_HOST, keytab: hbase.service.keytab}

roles:
  hbase-client: {includes: [client], keystore: false}
  hbase-master:
    includes: [hbase-client]
    identities: [hbase]
    calls: [namenode, zookeeper, hbase-regionserver]
    keystore: own
    restart_order: 80
    tls_ports: [{port: 16010, when: [hadoop]}]
    # Its web port asks for no certificate, so only Hadoop's client uses the truststore.
    reloads: &reloads {truststore: true}
    health:
      keep: one
      functions: &functions |
        tool() {
          [ ! -f "$CONF/hbase-client.jaas" ] || set -- -Djava.security.auth.login.config="$CONF/hbase-client.jaas" "$@"
          log_in && run_java "$@"
        }
        # Other versions do not have this tool on their servers' class path.
        canary() { case $VERSION in 2.[3-9]*) tool org.apache.hadoop.hbase.tool.CanaryTool -t 60000 hbase:meta ;; esac; }
        znode() { tool org.apache.hadoop.hbase.zookeeper.ZKMainServer "$1" "$(setting zookeeper.znode.parent /hbase)/$2"; }
      ready: canary
      active: znode get master | tr -d '\n' | grep -aq "PBUF.\{1,6\}$HOST"
  hbase-regionserver:
    includes: [hbase-client]
    identities: [hbase]
    calls: [namenode, zookeeper, hbase-master]
    keystore: own
    tokens: {name: HBase token, days: 7, setting: hbase.auth.token.max.lifetime}
    restart_order: 85
    tls_ports: [{port: 16030, when: [hadoop]}]
    reloads: *reloads
    health: {keep: one, functions: *functions, ready: 'znode ls rs | grep -qF "$HOST," && canary'}

not_rolling: [hbase.security.authentication, hbase.rpc.protection]

rules:
  - roles: [hbase-client]
    settings:
      hbase-site.xml:
        hbase.security.authentication: kerberos
        hbase.rpc.protection: "{{protection}}"
        hbase.master.kerberos.principal: "{{hbase.principal}}"
        hbase.regionserver.kerberos.principal: "{{hbase.principal}}"
  - roles: [hbase-master, hbase-regionserver]
    when: [hadoop]
    identities: [spnego]
    files: [http-cookie.secret]
    settings:
      hbase-site.xml:
        hbase.master.keytab.file: "{{hbase.keytab}}"
        hbase.regionserver.keytab.file: "{{hbase.keytab}}"
        hbase.security.authorization: "true"
        hbase.superuser: {value: "{{hbase.user}}", merge: include}
        hbase.coprocessor.master.classes:
          &access {value: org.apache.hadoop.hbase.security.access.AccessController, merge: include}
        hbase.coprocessor.regionserver.classes: *access
        hbase.coprocessor.region.classes:
          value: org.apache.hadoop.hbase.security.token.TokenProvider,org.apache.hadoop.hbase.security.access.AccessController
          merge: include
        hbase.security.authentication.ui: kerberos
        hbase.security.authentication.spnego.kerberos.principal: "{{spnego.principal}}"
        hbase.security.authentication.spnego.kerberos.keytab: "{{spnego.keytab}}"
        hbase.security.authentication.signature.secret.file: "{{path.http-cookie.secret}}"
  - roles: [hbase-master, hbase-regionserver]
    when: [tls]
    settings:
      hbase-site.xml: {hbase.ssl.enabled: "true"}

  # HBase puts a server's own flags after HBASE_OPTS, so servers get the keytab and everything else the ticket.
  - roles: [hbase-client]
    when: [zookeeper_sasl]
    settings:
      hbase-client.jaas: {Client: {value: "{{ticket_login}};", merge: module}}
      hbase-env.sh: {HBASE_OPTS: "-Djava.security.auth.login.config={{path.hbase-client.jaas}}"}
  - roles: [hbase-master, hbase-regionserver]
    when: [zookeeper_sasl]
    settings:
      hbase.jaas:
        Client: {value: '{{keytab_login}} keyTab="{{hbase.keytab}}" principal="{{hbase.login}}";', merge: module}
      hbase-env.sh:
        HBASE_MASTER_OPTS: -Djava.security.auth.login.config={{path.hbase.jaas}}
        HBASE_REGIONSERVER_OPTS: -Djava.security.auth.login.config={{path.hbase.jaas}}
