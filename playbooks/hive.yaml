directories:
  hive: /etc/hive/conf

files:
  hive.keytab: &keytab {kind: keytab, directory: hive, owner: hive, group: hadoop, mode: "0400"}
  hive.service.keytab: {<<: *keytab, directory: keytabs}
  hive-site.xml: {kind: settings, keep_access: true, directory: hive, owner: root, group: root, mode: "0644"}

identities:
  hive:
    principal: "hive{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: hive.keytab
    user: hive
    ambari: {principal: hive/_HOST, keytab: hive.service.keytab}

roles:
  hive-client: {includes: [client], keystore: false}
  hive-metastore: {includes: [hive-client], identities: [hive], keystore: optional, restart_order: 90}
  hiveserver2:
    {includes: [hive-client], identities: [hive], calls: [hive-metastore], keystore: optional, restart_order: 95}

rules:
  - roles: [hive-client]
    settings:
      hive-site.xml:
        hive.metastore.sasl.enabled: "true"
        hive.metastore.kerberos.principal: "{{hive.principal}}"
  - roles: [hive-metastore]
    settings:
      hive-site.xml:
        hive.metastore.kerberos.keytab.file: "{{hive.keytab}}"
        # Otherwise anyone who can log in may drop any table.
        hive.metastore.pre.event.listeners:
          {value: org.apache.hadoop.hive.ql.security.authorization.AuthorizationPreEventListener, merge: include}
        hive.security.metastore.authorization.manager:
          value: org.apache.hadoop.hive.ql.security.authorization.StorageBasedAuthorizationProvider
          merge: default
          replaces: [org.apache.hadoop.hive.ql.security.authorization.DefaultHiveMetastoreAuthorizationProvider]
  - roles: [hiveserver2]
    when: [hadoop]
    identities: [spnego]
    settings:
      hive-site.xml:
        # Under LDAP, PAM or CUSTOM it takes tickets too, and KERBEROS would shut out those with passwords.
        hive.server2.authentication: {value: KERBEROS, merge: default, replaces: [NONE, NOSASL]}
        # It accepts tickets for one name only, so behind a load balancer that is the balancer's.
        hive.server2.authentication.kerberos.principal: "{{hive.public}}"
        hive.server2.authentication.kerberos.keytab: "{{hive.keytab}}"
        hive.server2.authentication.spnego.principal: "{{spnego.public}}"
        hive.server2.authentication.spnego.keytab: "{{spnego.keytab}}"
        hive.server2.webui.use.spnego: "true"
        hive.server2.webui.spnego.principal: "{{spnego.principal}}"
        hive.server2.webui.spnego.keytab: "{{spnego.keytab}}"
        hive.server2.thrift.sasl.qop: auth
  - {roles: [hiveserver2], when: [protection=integrity], settings: {hive-site.xml: {hive.server2.thrift.sasl.qop: auth-int}}}
  - {roles: [hiveserver2], when: [protection=privacy], settings: {hive-site.xml: {hive.server2.thrift.sasl.qop: auth-conf}}}
