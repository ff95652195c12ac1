directories:
  hue: /etc/hue/conf

files:
  hue.keytab: &keytab {kind: keytab, directory: hue, owner: hue, group: hadoop, mode: "0400"}
  hue.service.keytab: {<<: *keytab, directory: keytabs}
  hue.ini: {kind: settings, syntax: ini, keep_access: true, directory: hue, owner: hue, group: hadoop, mode: "0600"}

identities:
  hue:
    principal: "hue{{service_suffix}}/_HOST"
    keytab: hue.keytab
    user: hue
    ambari: {principal: hue/_HOST, keytab: hue.service.keytab}

roles:
  hue: {includes: [client], identities: [hue], keystore: optional, restart_order: 110}

rules:
  - roles: [hue]
    settings:
      hue.ini:
        desktop/kerberos/hue_principal: "{{hue.login}}"
        desktop/kerberos/hue_keytab: "{{hue.keytab}}"
        hadoop/hdfs_clusters/default/security_enabled: "true"
        liboozie/security_enabled: "true"
  - {roles: [hue], when: ["version=2,3"], settings: {hue.ini: {hadoop/yarn_clusters/default/security_enabled: "true"}}}
  - {roles: [hue], when: [version=1], settings: {hue.ini: {hadoop/mapred_clusters/default/security_enabled: "true"}}}
  # Hue's ticket renewer stops unless its tickets can be renewed.
  - roles: [hue]
    when: [krb5_conf]
    settings:
      krb5.conf: {libdefaults/renew_lifetime: {value: 7d, merge: default}}
