directories:
  oozie: /etc/oozie/conf

files:
  oozie.keytab: &keytab {kind: keytab, directory: oozie, owner: oozie, group: hadoop, mode: "0400"}
  oozie.service.keytab: {<<: *keytab, directory: keytabs}
  oozie-site.xml: {kind: settings, keep_access: true, directory: oozie, owner: oozie, group: hadoop, mode: "0640"}

identities:
  oozie:
    principal: "oozie{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: oozie.keytab
    user: oozie
    ambari: {principal: oozie/_HOST, keytab: oozie.service.keytab}

roles:
  oozie: {includes: [client], identities: [oozie], keystore: optional, restart_order: 100}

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
  - roles: [oozie]
    for_each: proxy_users
    when: [proxy=hue, proxy.groups]
    settings:
      oozie-site.xml:
        oozie.service.ProxyUserService.proxyuser.{{proxy}}.hosts: "{{proxy.hosts}}"
        oozie.service.ProxyUserService.proxyuser.{{proxy}}.groups: "{{proxy.groups}}"
