# The coordinator and the workers alike. Catalogs are the operator's own.
gives_way: true

directories:
  trino: /etc/trino

files:
  trino.keytab: &keytab {kind: keytab, directory: trino, owner: trino, group: trino, mode: "0400"}
  trino.service.keytab: {<<: *keytab, directory: keytabs}
  # Whoever has it is a node, and may run any query.
  trino-shared.secret: {<<: *keytab, kind: secret}
  config.properties: {<<: *keytab, kind: settings, syntax: properties, mode: "0640"}

identities:
  trino:
    principal: "trino{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: trino.keytab
    user: trino
    ambari: {principal: trino/_HOST, also: [HTTP/_HOST], keytab: trino.service.keytab}

roles:
  trino:
    includes: [client]
    identities: [trino]
    keystore: own
    restart_order: 100
    tls_ports: [{port: 8443, when: [hadoop]}]
    # Its nodes trust each other by the shared secret, not by a truststore.
    reloads: {keystore: true, truststore: true}

not_rolling: [internal-communication.shared-secret, internal-communication.https.required]

rules:
  - roles: [trino]
    when: [hadoop, not tls]
    refuse: "Trino takes Kerberos tickets only over HTTPS, so the role trino cannot be used with `tls: false`"
  - roles: [trino]
    when: [tls]
    files: [trino-shared.secret]
    settings:
      config.properties:
        http-server.authentication.type: {value: KERBEROS, merge: include, replaces: [insecure, INSECURE]}
        http-server.authentication.krb5.service-name: "{{trino.service}}"
        http-server.authentication.krb5.principal-hostname: "{{host}}"
        http-server.authentication.krb5.keytab: "{{trino.keytab}}"
        http.authentication.krb5.config: {value: /etc/krb5.conf, merge: default}
        # The realm's people go by their short names. Any other principal keeps its whole name.
        http-server.authentication.krb5.user-mapping.pattern: {value: '([^/@]+(?=@\Q{{realm}}\E$)|.*).*', merge: default}
        http-server.http.enabled: {value: "false", merge: default}
        http-server.https.enabled: "true"
        http-server.https.keystore.path: "{{path.keystore.jks}}"
        http-server.https.keystore.key: {password: keystore-password}
        http-server.https.keymanager.password: {password: key-password}
        http-server.https.ssl-context.refresh-time: {value: 10s, merge: default}
        internal-communication.shared-secret: {secret: trino-shared.secret}
        internal-communication.https.required: "true"
        discovery.uri: {value: "https://{{host}}:8443", merge: https}
  # Trino does not start with both a pattern and a file.
  - roles: [trino]
    found: {config.properties: [{key: http-server.authentication.krb5.user-mapping.file, is: ["?*"]}]}
    settings: {config.properties: {http-server.authentication.krb5.user-mapping.pattern: {merge: absent}}}
  - roles: [trino]
    found: {config.properties: [{key: discovery.uri, is: ["http://*"]}, {key: http-server.https.port, is_not: ["8443"]}]}
    refuse: its HTTPS port is not 8443, so change `discovery.uri` on every node to the coordinator's HTTPS address yourself
