directories:
  flume: /etc/flume-ng/conf

files:
  flume.keytab: &keytab {kind: keytab, directory: flume, owner: flume, group: hadoop, mode: "0400"}
  flume.service.keytab: {<<: *keytab, directory: keytabs}
  flume.jaas: &jaas {kind: settings, syntax: jaas, directory: flume, owner: root, group: root, mode: "0644"}
  flume.conf: {<<: *jaas, syntax: properties, keep_access: true}
  flume-env.sh: {<<: *jaas, syntax: shell, keep_access: true}

identities:
  flume:
    principal: "flume{{service_suffix}}/_HOST"
    keytab: flume.keytab
    user: flume
    ambari: {principal: flume/_HOST, keytab: flume.service.keytab}

roles:
  flume: {includes: [client], identities: [flume], keystore: optional, restart_order: 100}

rules:
  - roles: [flume]
    settings:
      flume.jaas:
        Client: &login {value: '{{keytab_login}} keyTab="{{flume.keytab}}" principal="{{flume.login}}";', merge: module}
        KafkaClient: *login
      flume-env.sh:
        JAVA_OPTS: -Djava.security.auth.login.config={{path.flume.jaas}}
  - roles: [flume]
    for_each: flume_sinks
    settings:
      flume.conf:
        "{{sink}}.hdfs.kerberosPrincipal": "{{flume.login}}"
        "{{sink}}.hdfs.kerberosKeytab": "{{flume.keytab}}"
