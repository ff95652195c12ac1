# WebHDFS through one gateway, which acts for its callers.
gives_way: true

files:
  httpfs.keytab: &keytab {kind: keytab, directory: hadoop, owner: httpfs, group: hadoop, mode: "0400"}
  httpfs.service.keytab: {<<: *keytab, directory: keytabs}
  httpfs-site.xml: {kind: settings, keep_access: true, directory: hadoop, owner: root, group: hadoop, mode: "0644"}

identities:
  httpfs:
    principal: "httpfs{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: httpfs.keytab
    user: httpfs
    ambari: {principal: httpfs/_HOST, keytab: httpfs.service.keytab}

roles:
  httpfs:
    includes: [client]
    identities: [httpfs]
    calls: [namenode]
    keystore: own
    tokens: {name: HttpFS delegation token, days: 7, setting: httpfs.authentication.delegation-token.max-lifetime.sec}
    restart_order: 75
    tls_ports: [{port: 14000, when: [hadoop]}]
    when: [version=3]
    reloads: {keystore: "3.3.1", truststore: true}
    health: {keep: one}

keytab_keys:
  httpfs: [hadoop.http.authentication.kerberos.keytab]

risks:
  httpfs-acts-for-nobody:
    effect: HDFS refuses every request that comes through HttpFS
    settings:
      - {roles: [namenode, hdfs], when: [has.httpfs], file: core-site.xml, key: "hadoop.proxyuser.{{httpfs.user}}.hosts", default: "", is_not: ["?*"]}
    remedy: Name the people whom it serves under `hadoop.proxy_users.httpfs`.

rules:
  # Its own defaults win over core-site.xml, so the web keys are repeated. Older releases know only the first names.
  - roles: [httpfs]
    when: [hadoop]
    identities: [spnego]
    files: [http-cookie.secret]
    settings:
      httpfs-site.xml:
        httpfs.authentication.type: kerberos
        httpfs.authentication.kerberos.principal: "{{spnego.login}}"
        httpfs.authentication.kerberos.keytab: "{{spnego.keytab}}"
        httpfs.authentication.signature.secret.file: "{{path.http-cookie.secret}}"
        hadoop.http.authentication.type: kerberos
        hadoop.http.authentication.kerberos.principal: "{{spnego.login}}"
        hadoop.http.authentication.kerberos.keytab: "{{spnego.keytab}}"
        hadoop.http.authentication.signature.secret.file: "{{path.http-cookie.secret}}"
        httpfs.authentication.kerberos.name.rules: {value: "{{name_rules}}", merge: include, separator: "\n"}
        httpfs.hadoop.authentication.type: kerberos
        httpfs.hadoop.authentication.kerberos.principal: "{{httpfs.login}}"
        httpfs.hadoop.authentication.kerberos.keytab: "{{httpfs.keytab}}"
        httpfs.http.administrators: {users: ["{{admins.users}}"], groups: ["{{admins.groups}}"], merge: default, replaces: ["*"]}
        hadoop.security.instrumentation.requires.admin: {value: "true", merge: default}
  - roles: [httpfs]
    when: [load_balancer]
    settings:
      httpfs-site.xml: {httpfs.authentication.kerberos.principal: "*", hadoop.http.authentication.kerberos.principal: "*"}
  - roles: [httpfs]
    when: [tls]
    settings:
      httpfs-site.xml:
        httpfs.ssl.enabled: "true"
        hadoop.ssl.server.conf: "{{name.ssl-server.xml}}"
  - roles: [httpfs]
    for_each: proxy_users
    settings:
      httpfs-site.xml:
        httpfs.proxyuser.{{proxy}}.hosts: "{{proxy.hosts}}"
        httpfs.proxyuser.{{proxy}}.groups: "{{proxy.groups}}"
        httpfs.proxyuser.{{proxy}}.users: "{{proxy.users}}"
