directories:
  oozie: /etc/oozie/conf

files:
  oozie.keytab: &keytab {kind: keytab, directory: oozie, owner: oozie, group: hadoop, mode: "0400"}
  oozie.service.keytab: {<<: *keytab, directory: keytabs}
  # Oozie has no setting for a key's own password.
  oozie-keystore.jks: {<<: *keytab, kind: keystore, password: keystore-password}
  oozie-site.xml: {kind: settings, keep_access: true, directory: oozie, owner: oozie, group: hadoop, mode: "0640"}

identities:
  oozie:
    principal: "oozie{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: oozie.keytab
    user: oozie
    ambari: {principal: oozie/_HOST, keytab: oozie.service.keytab}

roles:
  oozie:
    includes: [client]
    identities: [oozie]
    keystore: optional
    restart_order: 100
    tls_ports: [{port: 11443, when: [hadoop]}]
    health: {keep: one}

rules:
  - roles: [oozie]
    when: [hadoop]
    identities: [spnego]
    settings:
      oozie-site.xml:
        local.realm: "{{realm}}"
        oozie.service.HadoopAccessorService.kerberos.enabled: "true"
        oozie.service.HadoopAccessorService.kerberos.principal: "{{oozie.login}}"
        oozie.service.HadoopAccessorService.keytab.file: "{{oozie.keytab}}"
        oozie.service.AuthorizationService.security.enabled: "true"
        oozie.authentication.type: kerberos
        oozie.authentication.simple.anonymous.allowed: "false"
        oozie.authentication.kerberos.principal: "{{spnego.login}}"
        oozie.authentication.kerberos.keytab: "{{spnego.keytab}}"
        oozie.authentication.kerberos.name.rules: {value: "{{name_rules}}", merge: include, separator: "\n"}
  - {roles: [oozie], when: [load_balancer], settings: {oozie-site.xml: {oozie.authentication.kerberos.principal: "*"}}}
  - {roles: [oozie], when: [zookeeper_sasl], settings: {oozie-site.xml: {oozie.zookeeper.secure: "true"}}}

  # The HTTP port stays open for jobs' callbacks alone, so `oozie.base.url` stays as it is.
  - roles: [oozie]
    when: [tls, keystore]
    settings:
      ssl-server.xml: {ssl.server.keystore.keypassword: {password: keystore-password}}
      oozie-site.xml:
        oozie.https.enabled: "true"
        oozie.https.keystore.file: "{{path.keystore.jks}}"
        oozie.https.keystore.pass: {password: keystore-password}
        oozie.https.include.protocols: {value: TLSv1.2, merge: default}
        # Or it shows that password, with its other settings, to anyone who has a ticket.
        oozie.service.AuthorizationService.system.info.authorized.users: {value: "{{oozie.user}},{{admins.users}}", merge: include}
  # Hue reads those settings before it submits a workflow.
  - roles: [oozie]
    for_each: proxy_users
    when: [tls, keystore, proxy=hue]
    settings:
      oozie-site.xml:
        oozie.service.AuthorizationService.system.info.authorized.users: {value: "{{oozie.user}},hue,{{admins.users}}", merge: include}
  # Servers that share the work fetch job logs from each other.
  - roles: [oozie]
    when: [tls, keystore, load_balancer]
    settings:
      oozie-site.xml:
        oozie.https.truststore.file: "{{path.truststore.jks}}"
        oozie.https.truststore.pass: {password: truststore-password}

  # Oozie's proxy entries take only groups and single hosts. Hue always gets one, and Knox if its own fits.
  - roles: [oozie]
    for_each: proxy_users
    when: [proxy=hue]
    settings: &entry
      oozie-site.xml:
        oozie.service.ProxyUserService.proxyuser.{{proxy}}.hosts: "{{proxy.hosts}}"
        oozie.service.ProxyUserService.proxyuser.{{proxy}}.groups: "{{proxy.groups}}"
  - {roles: [oozie], for_each: proxy_users, when: [proxy=knox, not proxy.users, not proxy.networks], settings: *entry}
  - &users
    roles: [oozie]
    for_each: proxy_users
    when: [proxy=hue, proxy.users]
    settings: {oozie-site.xml: {"oozie.service.ProxyUserService.proxyuser.{{proxy}}.groups": ""}}
    refuse: >-
      Oozie lets {{proxy}} act only for groups, not for `users`. Put those people in one of its `groups`, or give
      oozie.service.ProxyUserService.proxyuser.{{proxy}}.groups for oozie-site.xml under `hadoop.settings`
  - &networks
    <<: *users
    when: [proxy=hue, proxy.networks]
    settings: {oozie-site.xml: {"oozie.service.ProxyUserService.proxyuser.{{proxy}}.hosts": ""}}
    refuse: >-
      Oozie cannot take a network such as {{proxy.networks}} among the `hosts` of {{proxy}}. Name each host, or give
      oozie.service.ProxyUserService.proxyuser.{{proxy}}.hosts for oozie-site.xml under `hadoop.settings`
  # Any other service is held to the inventory where Oozie already has an entry for it.
  - roles: [oozie]
    for_each: proxy_users
    when: [not proxy.users, not proxy.networks]
    found: &known {oozie-site.xml: [{key: "oozie.service.ProxyUserService.proxyuser.{{proxy}}.groups", is: ["?*"]}]}
    settings: *entry
  - {<<: *users, when: [proxy.users], found: *known}
  - {<<: *networks, when: [proxy.networks], found: *known}
