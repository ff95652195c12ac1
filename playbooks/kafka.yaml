# Brokers that keep their metadata in ZooKeeper.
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
        KafkaServer: &login '{{keytab_login}} keyTab="{{kafka.keytab}}" principal="{{kafka.login}}";'
      kafka-env.sh:
        KAFKA_OPTS: -Djava.security.auth.login.config={{path.kafka.jaas}}
      server.properties:
        listeners: SASL_PLAINTEXT://:9092
        advertised.listeners: SASL_PLAINTEXT://{{host}}:9092
        listener.security.protocol.map: {value: "SASL_PLAINTEXT:SASL_PLAINTEXT", merge: include}
        security.inter.broker.protocol: SASL_PLAINTEXT
        inter.broker.listener.name: {merge: absent}  # A broker with both does not start.
        sasl.enabled.mechanisms: {value: GSSAPI, merge: include}
        sasl.mechanism.inter.broker.protocol: GSSAPI
        sasl.kerberos.service.name: "{{kafka.service}}"
        sasl.kerberos.principal.to.local.rules: {value: "{{service_rules.commas}}", merge: include}
        authorizer.class.name: {value: kafka.security.authorizer.AclAuthorizer, merge: default}
        super.users: {value: "User:{{kafka.service}}", merge: include, separator: ;}
  - roles: [kafka]
    when: [zookeeper_sasl]
    settings:
      kafka.jaas: {Client: *login}
      server.properties: {zookeeper.set.acl: "true"}
  - roles: [kafka]
    when: [tls]
    settings:
      server.properties:
        listeners: SASL_SSL://:9093
        advertised.listeners: SASL_SSL://{{host}}:9093
        listener.security.protocol.map: {value: "SASL_SSL:SASL_SSL", merge: include}
        security.inter.broker.protocol: SASL_SSL
        ssl.keystore.location: "{{path.keystore.jks}}"
        ssl.keystore.type: "{{store_type}}"
        ssl.keystore.password: {password: keystore-password}
        ssl.key.password: {password: key-password}
        ssl.truststore.location: "{{path.truststore.jks}}"
        ssl.truststore.type: "{{store_type}}"
        ssl.truststore.password: {password: truststore-password}
