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

identities:
  azkaban:
    principal: "azkaban{{service_suffix}}/_HOST"
    keytab: azkaban.keytab
    user: azkaban
    ambari: {principal: azkaban/_HOST, keytab: azkaban.service.keytab}

roles:
  azkaban: {includes: [client], identities: [azkaban], keystore: optional, restart_order: 100}

rules:
  - roles: [azkaban]
    settings:
      plugin.properties: &login
        hadoop.security.manager.class: azkaban.security.HadoopSecurityManager_H_2_0
        azkaban.should.proxy: "true"
        # Azkaban does not expand _HOST.
        proxy.user: "{{azkaban.login}}"
        proxy.keytab.location: "{{azkaban.keytab}}"
      common.properties: &tokens
        obtain.binary.token: "true"
        obtain.namenode.token: "true"
        obtain.jobtracker.token: "true"
      commonprivate.properties:
        <<: [*login, *tokens]
        # Otherwise jobs run as Azkaban's own account, and can read its keytab.
        execute.as.user: "true"
        azkaban.native.lib: {value: /opt/azkaban/native, merge: default}
  - roles: [azkaban]
    when: [history_host]
    settings:
      common.properties: {obtain.jobhistoryserver.token: "true"}
      commonprivate.properties: {obtain.jobhistoryserver.token: "true"}
  - roles: [azkaban]
    when: [version=1]
    settings:
      plugin.properties: &first {hadoop.security.manager.class: azkaban.security.HadoopSecurityManager_H_1_0}
      commonprivate.properties: *first
