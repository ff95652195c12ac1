# YARN's timeline server, versions 1 and 1.5.
gives_way: true

files:
  yarn.service.keytab: {kind: keytab, directory: keytabs, owner: yarn, group: hadoop, mode: "0400"}

identities:
  timelineserver:
    principal: "yarn{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: yarn.keytab
    user: yarn
    ambari: {principal: yarn/_HOST, keytab: yarn.service.keytab}

roles:
  timelineserver:
    includes: [hadoop-daemon]
    identities: [timelineserver]
    tokens: {name: timeline delegation token, days: 7, setting: yarn.timeline-service.delegation.token.max-lifetime}
    restart_order: 48
    tls_ports: [8190]
    when: ["version=2,3"]
    reloads: {keystore: "3.3.1", truststore: true}

keytab_keys:
  timelineserver: [yarn.timeline-service.http-authentication.kerberos.keytab]

rules:
  # It has a filter of its own in place of core-site.xml's, and clients read its type to know how to log in.
  - roles: [client]
    when: [has.timelineserver]
    settings:
      yarn-site.xml:
        yarn.timeline-service.principal: "{{timelineserver.principal}}"
        yarn.timeline-service.keytab: "{{timelineserver.keytab}}"
        yarn.timeline-service.http-authentication.type: kerberos
        yarn.timeline-service.http-authentication.simple.anonymous.allowed: "false"
        yarn.timeline-service.http-authentication.kerberos.principal: "{{spnego.principal}}"
        yarn.timeline-service.http-authentication.kerberos.keytab: "{{spnego.keytab}}"
  - roles: [timelineserver]
    when: [load_balancer]
    settings:
      yarn-site.xml: {yarn.timeline-service.http-authentication.kerberos.principal: "*"}
