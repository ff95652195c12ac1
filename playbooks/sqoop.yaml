# The Sqoop 2 server. Sqoop 1 runs under its user's own ticket, so its hosts are plain clients.
directories:
  sqoop: /etc/sqoop2/conf

files:
  sqoop.keytab: &keytab {kind: keytab, directory: sqoop, owner: sqoop, group: hadoop, mode: "0400"}
  sqoop.service.keytab: {<<: *keytab, directory: keytabs}
  sqoop.properties:
    {kind: settings, syntax: properties, keep_access: true, directory: sqoop, owner: sqoop, group: hadoop, mode: "0640"}

identities:
  sqoop:
    principal: "sqoop{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: sqoop.keytab
    user: sqoop
    ambari: {principal: sqoop/_HOST, also: [HTTP/_HOST], keytab: sqoop.service.keytab}

roles:
  sqoop:
    includes: [client]
    identities: [sqoop]
    keystore: optional
    restart_order: 100
    tls_ports: [{port: 12000, when: [hadoop]}]

rules:
  - roles: [sqoop]
    settings:
      sqoop.properties:
        org.apache.sqoop.security.authentication.type: KERBEROS
        org.apache.sqoop.security.authentication.handler: org.apache.sqoop.security.authentication.KerberosAuthenticationHandler
        org.apache.sqoop.security.authentication.anonymous: "false"
        org.apache.sqoop.security.authentication.kerberos.principal: "{{sqoop.principal}}"
        org.apache.sqoop.security.authentication.kerberos.keytab: "{{sqoop.keytab}}"
        org.apache.sqoop.security.authentication.kerberos.http.principal: "{{spnego.principal}}"
        org.apache.sqoop.security.authentication.kerberos.http.keytab: "{{sqoop.keytab}}"
  - roles: [sqoop]
    when: [tls, keystore]
    settings:
      sqoop.properties:
        org.apache.sqoop.security.tls.enabled: "true"
        org.apache.sqoop.security.tls.keystore: "{{path.keystore.jks}}"
        org.apache.sqoop.security.tls.keystore_password: {password: keystore-password}
        org.apache.sqoop.security.tls.keymanager_password: {password: key-password}
