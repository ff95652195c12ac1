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
  hue:
    includes: [client]
    identities: [hue]
    calls: [hiveserver2]
    keystore: optional
    restart_order: 110
    tls_ports: [{port: 8888, when: [hadoop]}]
    health: {keep: one}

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

  - roles: [hue]
    when: [hadoop, tls, keystore, port.hue]
    files: [key.pem, chain.pem]
    settings:
      hue.ini:
        desktop/ssl_private_key: "{{path.key.pem}}"
        # Gunicorn serves only the first file, and CherryPy takes the issuers only from the second.
        desktop/ssl_certificate: "{{path.chain.pem}}"
        desktop/ssl_certificate_chain: "{{path.chain.pem}}"
  - roles: [hue]
    when: [hadoop, tls]
    files: [trust.pem]
    settings:
      hue.ini:
        desktop/ssl_cacerts: {value: "{{path.trust.pem}}", merge: default}

  # Port 14000 is HttpFS's, which serves HTTPS only if it is in the inventory.
  - roles: [hue]
    when: [tls, port.namenode, not has.httpfs]
    settings:
      hue.ini:
        hadoop/hdfs_clusters/default/webhdfs_url:
          {value: "https://{{first.namenode}}:{{port.namenode}}/webhdfs/v1", merge: https, replaces: ["14000="]}
  - roles: [hue]
    when: [tls, has.httpfs, port.httpfs]
    settings:
      hue.ini:
        hadoop/hdfs_clusters/default/webhdfs_url:
          value: "https://{{first.httpfs}}:{{port.httpfs}}/webhdfs/v1"
          merge: https
          replaces: ["9870={{port.namenode}}", "50070={{port.namenode}}"]
  - roles: [hue]
    when: [tls, "version=2,3", port.resourcemanager, port.jobhistory]
    settings:
      hue.ini:
        hadoop/yarn_clusters/default/resourcemanager_api_url:
          &yarn {value: "https://{{first.resourcemanager}}:{{port.resourcemanager}}", merge: https}
        hadoop/yarn_clusters/default/proxy_api_url: *yarn
        hadoop/yarn_clusters/default/history_server_api_url:
          {value: "https://{{first.jobhistory}}:{{port.jobhistory}}", merge: https}
        # The section for the second ResourceManager. With no host, these change only what is there.
        hadoop/yarn_clusters/ha/resourcemanager_api_url: &standby {value: "https://:{{port.resourcemanager}}", merge: https}
        hadoop/yarn_clusters/ha/proxy_api_url: *standby
        hadoop/yarn_clusters/ha/history_server_api_url: {value: "https://:{{port.jobhistory}}", merge: https}
  - roles: [hue]
    when: [tls, has.oozie, port.oozie]
    settings:
      hue.ini:
        liboozie/oozie_url: {value: "https://{{first.oozie}}:{{port.oozie}}/oozie", merge: https}

  # Hue's ticket renewer stops unless its tickets can be renewed.
  - roles: [hue]
    when: [krb5_conf]
    settings:
      krb5.conf: {libdefaults/renew_lifetime: {value: 7d, merge: default}}
