# Spark's history server.
gives_way: true

directories:
  spark: /etc/spark/conf

files:
  spark.keytab: &keytab {kind: keytab, directory: spark, owner: spark, group: hadoop, mode: "0400"}
  spark.service.keytab: {<<: *keytab, directory: keytabs}
  spark-defaults.conf: &public
    {kind: settings, syntax: properties, keep_access: true, directory: spark, owner: root, group: root, mode: "0644"}
  spark-env.sh: {<<: *public, syntax: shell}
  # Everyone who runs Spark here reads the other two, so the passwords are in this one.
  spark-history-env.sh: {<<: *keytab, kind: settings, syntax: shell}

identities:
  spark-history:
    principal: "spark{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: spark.keytab
    user: spark
    ambari: {principal: spark/_HOST, also: [HTTP/_HOST], keytab: spark.service.keytab}

roles:
  spark-history:
    includes: [client]
    identities: [spark-history]
    keystore: own
    calls: [namenode]
    restart_order: 100
    tls_ports: [{port: 18480, when: [hadoop]}]

rules:
  - roles: [spark-history]
    settings:
      spark-defaults.conf:
        spark.history.kerberos.enabled: "true"
        spark.history.kerberos.principal: "{{spark-history.login}}"
        spark.history.kerberos.keytab: "{{spark-history.keytab}}"
        spark.history.ui.acls.enable: "true"
        spark.history.ui.admin.acls: {value: "{{spark-history.user}},{{admins.users}}", merge: include, replaces: ["*"]}
  - roles: [spark-history]
    when: [admins.groups]
    settings:
      spark-defaults.conf: {spark.history.ui.admin.acls.groups: {value: "{{admins.groups}}", merge: include, replaces: ["*"]}}
  - roles: [spark-history]
    when: [tls]
    settings:
      spark-env.sh: {"{{path.spark-history-env.sh}}": source}
      spark-history-env.sh:
        SPARK_HISTORY_KEYSTORE_PASSWORD: {password: keystore-password}
        SPARK_HISTORY_KEY_PASSWORD: {password: key-password}
        SPARK_HISTORY_TRUSTSTORE_PASSWORD: {password: truststore-password}
      spark-defaults.conf:
        spark.ssl.historyServer.enabled: "true"
        spark.ssl.historyServer.port: {value: "18480", merge: default}
        spark.ssl.historyServer.protocol: {value: TLS, merge: default}
        spark.ssl.historyServer.keyStore: "{{path.keystore.jks}}"
        spark.ssl.historyServer.keyStoreType: "{{store_type}}"
        spark.ssl.historyServer.keyStorePassword: ${env:SPARK_HISTORY_KEYSTORE_PASSWORD}
        spark.ssl.historyServer.keyPassword: ${env:SPARK_HISTORY_KEY_PASSWORD}
        spark.ssl.historyServer.trustStore: "{{path.truststore.jks}}"
        spark.ssl.historyServer.trustStoreType: "{{store_type}}"
        spark.ssl.historyServer.trustStorePassword: ${env:SPARK_HISTORY_TRUSTSTORE_PASSWORD}
        # Spark has no login of its own, and Hadoop's filter does not load in Apache's builds from 3.2 on.
        spark.ssl.historyServer.needClientAuth: "true"
  - roles: [spark-history]
    found: {spark-defaults.conf: [{key: spark.ui.filters, is: ["?*"]}]}
    settings: {spark-defaults.conf: {spark.ssl.historyServer.needClientAuth: {merge: replace}}}
  - roles: [spark-history]
    found:
      spark-defaults.conf:
        - {key: spark.ssl.historyServer.needClientAuth, default: "false", is_not: ["true"]}
        - {key: spark.ui.filters, default: "", is_not: ["?*"]}
    warn: No login filter is named in spark.ui.filters, so the history server will let in only clients with a certificate.
  - roles: [spark-history]
    found: {spark-defaults.conf: [{key: spark.ui.filters, has: [org.apache.hadoop.security.authentication.server.AuthenticationFilter]}]}
    settings:
      spark-defaults.conf:
        spark.org.apache.hadoop.security.authentication.server.AuthenticationFilter.param.type:
          {value: kerberos, merge: default, replaces: [simple]}
        spark.org.apache.hadoop.security.authentication.server.AuthenticationFilter.param.kerberos.principal: "*"
        spark.org.apache.hadoop.security.authentication.server.AuthenticationFilter.param.kerberos.keytab: "{{spark-history.keytab}}"
        spark.org.apache.hadoop.security.authentication.server.AuthenticationFilter.param.kerberos.name.rules:
          {value: "{{name_rules}}", merge: include, separator: "\n"}
