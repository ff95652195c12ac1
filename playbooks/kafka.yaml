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
  kafka:
    identities: [kafka]
    keystore: own
    restart_order: 15
    tls_ports: [9093]
    reload:
      of: [keystore, truststore]
      since: "2.3"
      timeout: 180
      # Any change to a node's dynamic settings makes it read its stores again. This key has no other effect.
      command: |
        admin ConfigCommand --alter --entity-type brokers --entity-name "$id" \
          --add-config "provision.stores.changed=$(date +%s)" || exit 1
        # KRaft's own connections to the controllers keep the truststore that they started with.
        [ -z "$(setting process.roles)" ] || exit 3
    health:
      keep: all
      timeout: 900
      ready: |
        if [ "$option" = --bootstrap-server ]; then
          admin TopicCommand --describe --under-replicated-partitions >"$WORK/behind" || exit 1
          ! grep -E -m 3 "Replicas: ([0-9]+,)*$id[,[:space:]]" "$WORK/behind"
        else
          case $VERSION in 3.[0-6].*) ;; *) admin MetadataQuorumCommand describe --status >/dev/null ;; esac
        fi
      # `admin` runs one of Kafka's tools against this node, and logs in the way that its peers do.
      functions: |
        id=$(setting node.id "$(setting broker.id -1)")
        [ "$id" != -1 ] ||
          id=$(sed -n 's/^broker\.id=//p' "$(setting log.dirs "$(setting log.dir)" | cut -d, -f1)/meta.properties")
        if [ "$(setting process.roles)" = controller ]; then
          option=--bootstrap-controller listener=$(setting controller.listener.names | cut -d, -f1)
          mechanism=$(setting sasl.mechanism.controller.protocol GSSAPI)
        else
          option=--bootstrap-server mechanism=$(setting sasl.mechanism.inter.broker.protocol GSSAPI)
          listener=$(setting inter.broker.listener.name "$(setting security.inter.broker.protocol PLAINTEXT)")
        fi
        entry() { setting "$1" | tr -d ' ' | tr , '\n' | grep -i "^$listener:" | cut -d: -f2-; }
        admin() {
          own=$(echo "listener.name.$listener." | tr A-Z a-z) protocol=$(entry listener.security.protocol.map)
          [ -n "$protocol" ] || case $listener in *SSL | SASL_*) protocol=$listener ;; *) protocol=PLAINTEXT ;; esac
          address=$( (entry advertised.listeners; entry listeners; echo //:9092) | sed "s|^//||; s|^\(0.0.0.0\)\{0,1\}:|$HOST:|; q")
          login="com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true"
          login="$login keyTab=\"$KRB5KEYTAB\" principal=\"$KRB5PRINCIPAL\";"
          {
            echo "sasl.kerberos.service.name=${KRB5PRINCIPAL%%/*}"
            settings | grep -E '^(ssl\.|sasl\.kerberos\.|config\.providers)'
            settings | sed -n "s/^${own}ssl\./ssl./p"
            printf '%s\n' "security.protocol=$protocol" "sasl.mechanism=$mechanism" \
              "sasl.jaas.config=$(setting "$own$(echo "$mechanism" | tr A-Z a-z).sasl.jaas.config" "$login")"
          } | sed 's/\\/\\\\/g' >"$WORK/client.properties"
          case $1:$VERSION in
            ConfigCommand:[0-3].* | ConfigCommand:4.[0-3].* | TopicCommand:[0-2].* | TopicCommand:3.[0-6].*) tool=kafka.admin.$1 ;;
            *) tool=org.apache.kafka.tools.$1 ;;
          esac
          shift
          run_java "$tool" "$option" "$address" --command-config "$WORK/client.properties" "$@"
        }

not_rolling: [
  security.inter.broker.protocol, inter.broker.listener.name, sasl.mechanism.inter.broker.protocol, sasl.mechanism.controller.protocol,
]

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
  - roles: [kafka]
    when: [tls]
    found: {server.properties: [{key: ssl.keystore.location, is: ["?*"]}]}
    warn: >-
      Each listener with no keystore of its own gets the cluster's certificate. Its clients are cut off unless they
      trust what `provision export ca` gives.
  - roles: [kafka]
    when: [tls]
    found: {server.properties: [{key: ssl.truststore.location, is: ["?*"]}]}
    warn: >-
      Each listener with no truststore of its own gets the cluster's. Clients and nodes with certificates from another
      CA are cut off unless `tls.roots` lists it.
  - &inline
    roles: [kafka]
    when: [tls]
    found: {server.properties: [{key: ssl.keystore.key, is: ["?*"]}]}
    refuse: >-
      Kafka does not start with both a store's file and its content in `ssl.keystore.key` or `ssl.truststore.certificates`.
      Remove those keys, and `ssl.keystore.certificate.chain`
  - {<<: *inline, found: {server.properties: [{key: ssl.truststore.certificates, is: ["?*"]}]}}
