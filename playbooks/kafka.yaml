# Brokers and KRaft controllers. Each node's own server.properties says which it is.
directories:
  kafka: /etc/kafka/conf

files:
  kafka.keytab: &keytab {kind: keytab, directory: kafka, owner: kafka, group: hadoop, mode: "0400"}
  kafka.service.keytab: {<<: *keytab, directory: keytabs}
  kafka.jaas: &jaas {kind: settings, syntax: jaas, directory: kafka, owner: root, group: root, mode: "0644"}
  kafka-env.sh: {<<: *jaas, syntax: shell, keep_access: true}
  server.properties:
    {kind: settings, syntax: properties, directory: kafka, owner: kafka, group: hadoop, mode: "0600"}

identities:
  kafka:
    principal: "kafka{{service_suffix}}/_HOST"
    keytab: kafka.keytab
    user: kafka
    ambari: {principal: kafka/_HOST, keytab: kafka.service.keytab}

roles:
  kafka: {identities: [kafka], keystore: own, restart_order: 15, tls_ports: [9093]}

rules:
  - roles: [kafka]
    settings:
      kafka.jaas:
        KafkaServer: &login {value: '{{keytab_login}} keyTab="{{kafka.keytab}}" principal="{{kafka.login}}";', merge: module}
        "*.KafkaServer": *login  # A listener's own section.
      kafka-env.sh:
        KAFKA_OPTS: -Djava.security.auth.login.config={{path.kafka.jaas}}
      server.properties:
        listeners: {value: "SASL_PLAINTEXT://:9092", merge: listeners}
        advertised.listeners: SASL_PLAINTEXT://{{host}}:9092
        listener.security.protocol.map: SASL_PLAINTEXT:SASL_PLAINTEXT
        security.inter.broker.protocol: SASL_PLAINTEXT
        sasl.enabled.mechanisms: {value: GSSAPI, merge: include}
        sasl.mechanism.inter.broker.protocol: GSSAPI
        sasl.kerberos.service.name: "{{kafka.service}}"
        sasl.kerberos.principal.to.local.rules: {value: "{{service_rules.commas}}", merge: include}
        authorizer.class.name: {value: &zookeeper_acls kafka.security.authorizer.AclAuthorizer, merge: default}
        super.users: {value: "User:{{kafka.service}}", merge: include, separator: ;}
  - roles: [kafka]
    found: {server.properties: [{key: process.roles, is: ["?*"]}]}
    settings:
      server.properties:
        sasl.mechanism.controller.protocol: GSSAPI
        authorizer.class.name:
          {value: org.apache.kafka.metadata.authorizer.StandardAuthorizer, merge: default, replaces: [*zookeeper_acls]}
  - roles: [kafka]
    found:
      server.properties:
        - {key: authorizer.class.name, default: "", is_not: ["?*"]}
        - {key: allow.everyone.if.no.acl.found, default: "false", is_not: ["true"]}
        - {key: process.roles, default: broker, has: [broker]}
    warn: The authorizer is switched on, so every user, with a password or a ticket, is refused until kafka-acls.sh grants an ACL.
  - roles: [kafka]
    when: [zookeeper_sasl]
    settings:
      kafka.jaas: {Client: *login}
      server.properties: {zookeeper.set.acl: "true"}
  - roles: [kafka]
    found: {kafka.jaas: [{key: Client, is: ["*DigestLoginModule*"]}, {key: Client, is_not: ["*Krb5LoginModule*"]}]}
    warn: >-
      The broker will log in to ZooKeeper as {{kafka.service}}, and no longer as its digest user. It cannot start until
      its znodes allow sasl:{{kafka.service}}.
  - roles: [kafka]
    when: [tls]
    settings:
      server.properties:
        listeners: {value: "SASL_SSL://:9093", merge: listeners}
        advertised.listeners: SASL_SSL://{{host}}:9093
        listener.security.protocol.map: SASL_SSL:SASL_SSL
        security.inter.broker.protocol: SASL_SSL
        ssl.keystore.location: "{{path.keystore.jks}}"
        ssl.keystore.type: "{{store_type}}"
        ssl.keystore.password: {password: keystore-password}
        ssl.key.password: {password: key-password}
        ssl.truststore.location: "{{path.truststore.jks}}"
        ssl.truststore.type: "{{store_type}}"
        ssl.truststore.password: {password: truststore-password}
