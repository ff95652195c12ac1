directories:
  azkaban: /opt/azkaban/conf
  azkaban-jobtypes: /opt/azkaban/plugins/jobtypes
  azkaban-viewer: /opt/azkaban/plugins/viewer/hdfs/conf

files:
  azkaban.keytab: &keytab {kind: keytab, directory: azkaban, owner: azkaban, group: hadoop, mode: "0400"}
  azkaban.service.keytab: {<<: *keytab, directory: keytabs}
  common.properties: &properties
    {kind: settings, syntax: properties, keep_access: true, directory: azkaban-jobtypes, owner: azkaban, group: hadoop, mode: "0644"}
  commonprivate.properties: {<<: *properties, mode: "0600"}
  plugin.properties: {<<: *properties, directory: azkaban-viewer}
  azkaban.properties: {<<: *properties, directory: azkaban, mode: "0600"}

identities:
  azkaban:
    principal: "azkaban{{service_suffix}}/_HOST"
    keytab: azkaban.keytab
    user: azkaban
    ambari: {principal: azkaban/_HOST, keytab: azkaban.service.keytab}

roles:
  # The solo server, or a host with both of the others.
  azkaban: &web
    includes: [client]
    identities: [azkaban]
    keystore: optional
    restart_order: 100
    tls_ports: [{port: 8443, when: [hadoop]}]
  azkaban-web: *web
  azkaban-executor: {includes: [client], identities: [azkaban], keystore: false, restart_order: 99}

rules:
  - roles: &webs [azkaban, azkaban-web]
    settings:
      plugin.properties: &login
        hadoop.security.manager.class: azkaban.security.HadoopSecurityManager_H_2_0
        azkaban.should.proxy: "true"
        # Azkaban does not expand _HOST.
        proxy.user: "{{azkaban.login}}"
        proxy.keytab.location: "{{azkaban.keytab}}"
        # The folder of execute-as-user, without which the security manager does not start.
        azkaban.native.lib: {value: /opt/azkaban/native, merge: default}
  - roles: *webs
    when: [tls, keystore]
    settings:
      azkaban.properties:
        jetty.use.ssl: "true"
        jetty.ssl.port: {value: "8443", merge: default}
        jetty.keystore: "{{path.keystore.jks}}"
        jetty.password: {password: keystore-password}
        jetty.keypassword: {password: key-password}
        jetty.truststore: "{{path.truststore.jks}}"
        jetty.trustpassword: {password: truststore-password}

  - roles: &executors [azkaban, azkaban-executor]
    settings:
      common.properties: &tokens
        obtain.binary.token: "true"
        obtain.namenode.token: "true"
        obtain.jobtracker.token: "true"
      commonprivate.properties:
        <<: [*login, *tokens]
        # Otherwise jobs run as Azkaban's own account, and can read its keytab.
        execute.as.user: "true"
  - roles: *executors
    when: [history_host]
    settings:
      common.properties: {obtain.jobhistoryserver.token: "true"}
      commonprivate.properties: {obtain.jobhistoryserver.token: "true"}

  - roles: *webs
    when: [version=1]
    settings:
      plugin.properties: &first {hadoop.security.manager.class: azkaban.security.HadoopSecurityManager_H_1_0}
  - {roles: *executors, when: [version=1], settings: {commonprivate.properties: *first}}
