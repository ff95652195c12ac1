# The gateway itself. Its topologies, which say how people log in and what they may reach, are the operator's own.
gives_way: true

directories:
  knox: /etc/knox/conf
  knox-security: /var/lib/knox/data/security

files:
  knox.keytab: &keytab {kind: keytab, directory: knox, owner: knox, group: knox, mode: "0400"}
  knox.service.keytab: {<<: *keytab, directory: keytabs}
  gateway-site.xml: &site {<<: *keytab, kind: settings, keep_access: true, mode: "0644"}
  krb5JAASLogin.conf: {<<: *site, syntax: jaas}
  # Knox takes a store's password from no settings file. So its stores get its master secret, which is made if it has none.
  knox-master: {<<: *site, syntax: knox-master, part: tls, directory: knox-security, name: master, mode: "0600"}
  # Knox signs its list of services with this key, and only by RSA.
  gateway-keystore.jks: {<<: *keytab, kind: keystore, password: master-password, needs_rsa: true}
  gateway-truststore.jks: {<<: *keytab, kind: truststore, password: master-password}
  knox-folders: {kind: folder, paths: knox.folders, owner: knox, group: knox, mode: "0700"}
  gateway.jks: {kind: signing-keystore, paths: knox.signing_keystore, owner: knox, group: knox, mode: "0600"}

identities:
  knox:
    principal: "knox{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: knox.keytab
    user: knox
    ambari: {principal: knox/_HOST, also: [HTTP/_HOST], keytab: knox.service.keytab}

roles:
  knox:
    includes: [client]
    identities: [knox]
    keystore: optional
    restart_order: 120
    tls_ports: [{port: 8443, when: [hadoop]}]
    health: {keep: one}

facts:
  knox.folders: "{{directory.knox-security}},{{directory.knox-security}}/keystores"
  knox.signing_keystore: "{{directory.knox-security}}/keystores/gateway.jks"

rules:
  - roles: [knox]
    settings:
      krb5JAASLogin.conf:
        com.sun.security.jgss.initiate:
          merge: module
          # Knox also reads this file as properties, so the principal needs a line to itself.
          value: |-
            {{keytab_login}}
            keyTab="{{knox.keytab}}"
            principal="{{knox.login}}"
            doNotPrompt=true;
      gateway-site.xml:
        gateway.hadoop.kerberos.secured: "true"
        java.security.auth.login.config: "{{path.krb5JAASLogin.conf}}"
        # Knox's own file names one that it does not ship.
        java.security.krb5.conf: {value: /etc/krb5.conf, merge: default, replaces: [/etc/knox/conf/krb5.conf]}
  - roles: [knox]
    when: &https [hadoop, tls, keystore]
    files: [knox-folders, gateway-keystore.jks, gateway-truststore.jks, gateway.jks]
    settings:
      knox-master: {master: {password: master-password}}
      gateway-site.xml:
        ssl.enabled: "true"
        gateway.security.dir: "{{directory.knox-security}}"
        gateway.tls.keystore.path: "{{path.gateway-keystore.jks}}"
        gateway.tls.keystore.type: "{{store_type}}"
        gateway.tls.key.alias: "{{host}}"
        gateway.httpclient.truststore.path: "{{path.gateway-truststore.jks}}"
        gateway.httpclient.truststore.type: "{{store_type}}"
        # Where its credential store has no such entry, Knox takes the master secret.
        gateway.tls.keystore.password.alias: use-master-secret
        gateway.tls.key.passphrase.alias: use-master-secret
        gateway.httpclient.truststore.password.alias: use-master-secret
        # Or it would sign tokens with the TLS key, and each new certificate would end them all.
        gateway.signing.keystore.name: {value: gateway.jks, merge: default}
        gateway.signing.keystore.password.alias: {value: gateway-identity-keystore-password, merge: default}
        gateway.signing.key.passphrase.alias: {value: gateway-identity-passphrase, merge: default}
  - roles: [knox]
    when: *https
    found: {gateway-site.xml: [{key: gateway.signing.keystore.name, is_not: [gateway.jks]}]}
    settings:
      gateway-site.xml:
        gateway.signing.keystore.password.alias: {merge: replace}
        gateway.signing.key.passphrase.alias: {merge: replace}
  - roles: [knox]
    when: *https
    found:
      gateway-site.xml:
        - {key: gateway.signing.keystore.name, default: "", is_not: ["?*"]}
        - {key: "gateway.tls.key*", is: ["?*"]}
    refuse: >-
      Knox signs its tokens with the TLS key that `gateway.tls.*` names, and would lose it. Name that key under
      `gateway.signing.*` first

  # With a second master secret, Knox would lose every password in its credential stores.
  - roles: [knox]
    when: [hadoop, tls, keystore, not directory.knox=/etc/knox/conf, directory.knox-security=/var/lib/knox/data/security]
    settings: {gateway-site.xml: {gateway.security.dir: ""}}
    refuse: >-
      Knox's settings are in {{directory.knox}}, so also give the folder of its master secret, which is data/security
      in its home, as `directories.knox-security`
  - roles: [knox]
    when: *https
    found: {gateway-site.xml: [{key: gateway.security.dir, is_not: ["{{directory.knox-security}}"]}]}
    refuse: give its `gateway.security.dir` as `directories.knox-security` in the inventory
  - roles: [knox]
    when: *https
    found: {gateway-site.xml: [{key: gateway.security.dir, default: "", is_not: ["?*"]}, {key: gateway.data.dir, is: ["?*"]}]}
    refuse: >-
      it moves `gateway.data.dir`. Give the folder `security` in there as `gateway.security.dir`, and as
      `directories.knox-security` in the inventory
