# What every product shares: the stores, the web identity, krb5.conf, and the role of a host that has none.
directories:
  hadoop: /etc/hadoop/conf
  keytabs: /etc/security/keytabs
  etc: /etc

files:
  keystore.jks:
    {kind: keystore, directory: hadoop, owner: root, group: hadoop, mode: "0440", shared_by: hadoop-daemon}
  truststore.jks: {kind: truststore, directory: hadoop, owner: root, group: hadoop, mode: "0444"}
  ssl-server.xml:
    {kind: settings, part: tls, directory: hadoop, owner: root, group: hadoop, mode: "0440", shared_by: hadoop-daemon}
  ssl-client.xml: {kind: settings, part: tls, directory: hadoop, owner: root, group: hadoop, mode: "0444"}
  key.pem:
    {kind: pem-key, directory: hadoop, owner: root, group: hadoop, mode: "0440", shared_by: hadoop-daemon}
  chain.pem: {kind: pem-chain, directory: hadoop, owner: root, group: hadoop, mode: "0444"}
  trust.pem: {kind: pem-trust, directory: hadoop, owner: root, group: hadoop, mode: "0444"}
  http.keytab:
    {kind: keytab, directory: hadoop, owner: root, group: hadoop, mode: "0440", shared_by: hadoop-daemon}
  spnego.service.keytab:
    {kind: keytab, directory: keytabs, owner: root, group: hadoop, mode: "0440", shared_by: hadoop-daemon}
  krb5.conf: {kind: settings, syntax: krb5, keep_access: true, directory: etc, owner: root, group: root, mode: "0644"}

identities:
  # core-site.xml names one keytab for the web ports of all of a host's daemons, so the group can read it.
  spnego:
    principal: HTTP/_HOST
    keytab: http.keytab
    ambari: {principal: HTTP/_HOST, keytab: spnego.service.keytab}

roles:
  client: {keystore: false}
  gateway: {includes: [client], keystore: false}

facts:
  # How JAAS entries start.
  keytab_login: com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true useTicketCache=false
  ticket_login: com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true doNotPrompt=true

rules:
  - files: [truststore.jks]
    settings:
      ssl-client.xml:
        ssl.client.truststore.location: "{{path.truststore.jks}}"
        ssl.client.truststore.password: {password: truststore-password}
        ssl.client.truststore.type: "{{store_type}}"
  - when: [keystore]
    files: [keystore.jks]
    settings:
      ssl-server.xml:
        ssl.server.keystore.location: "{{path.keystore.jks}}"
        ssl.server.keystore.password: {password: keystore-password}
        ssl.server.keystore.keypassword: {password: key-password}
        ssl.server.keystore.type: "{{store_type}}"
        ssl.server.truststore.location: "{{path.truststore.jks}}"
        ssl.server.truststore.password: {password: truststore-password}
        ssl.server.truststore.type: "{{store_type}}"
  - when: [pem]
    files: [trust.pem]
  - when: [pem, keystore]
    files: [key.pem, chain.pem]

  - when: [krb5_conf]
    settings:
      krb5.conf:
        libdefaults/default_realm: "{{realm}}"
        # Java reads tickets only from a file.
        libdefaults/default_ccache_name:
          {value: "FILE:/tmp/krb5cc_%{uid}", merge: default, replaces: ["KEYRING:persistent:%{uid}", "KCM:"]}
        libdefaults/udp_preference_limit: {value: "1", merge: default}
        realms/{{realm}}/kdc: "{{kdcs}}"
  - when: [kdc_installed]
    settings:
      krb5.conf:
        realms/{{realm}}/kdc: "{{kdcs}}"
        realms/{{realm}}/admin_server: "{{admin_server}}"
  - when: [krb5_conf, admin_server, not kdc_installed]
    settings:
      krb5.conf:
        # For kpasswd and kadmin.
        realms/{{realm}}/admin_server: {value: "{{admin_server}}", merge: default}
  - for_each: domains
    settings:
      krb5.conf:
        domain_realm/.{{domain}}: {value: "{{realm}}", merge: default}
  - for_each: trusts
    when: [krb5_conf, trust.kdcs]
    settings:
      krb5.conf:
        realms/{{trust}}/kdc: "{{trust.kdcs}}"
  - for_each: trusted_domains
    when: [krb5_conf]
    settings:
      krb5.conf:
        domain_realm/.{{domain}}: "{{trust}}"
