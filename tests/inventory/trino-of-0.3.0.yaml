# The example of a user's own playbook in the manual of release 0.3.0.
directories: {trino: /etc/trino}
files:
  trino.keytab: {kind: keytab, directory: trino, owner: trino, group: trino, mode: "0400"}
  config.properties: {kind: settings, syntax: properties, keep_access: true, directory: trino, owner: trino, group: trino, mode: "0640"}
identities:
  trino: {principal: "trino{{service_suffix}}/_HOST", also: [HTTP/_HOST], keytab: trino.keytab, user: trino}
roles:
  trino: {includes: [client], identities: [trino], keystore: own, restart_order: 100, tls_ports: [8443]}
rules:
  - roles: [trino]
    settings:
      config.properties:
        http-server.authentication.type: {value: KERBEROS, merge: include}
        http-server.authentication.krb5.keytab: "{{trino.keytab}}"
        http-server.authentication.krb5.service-name: "{{trino.service}}"
  - roles: [trino]
    when: [tls]
    settings:
      config.properties:
        http-server.https.keystore.path: "{{path.keystore.jks}}"
        http-server.https.keystore.key: {password: keystore-password}
