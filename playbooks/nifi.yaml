# Identities and stores only. NiFi's settings are the operator's own.
gives_way: true

directories:
  nifi: /etc/nifi/conf

files:
  nifi.keytab: &keytab {kind: keytab, directory: nifi, owner: nifi, group: nifi, mode: "0400"}
  nifi.service.keytab: {<<: *keytab, directory: keytabs}

identities:
  nifi:
    principal: "nifi{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: nifi.keytab
    user: nifi
    ambari: {principal: nifi/_HOST, also: [HTTP/_HOST], keytab: nifi.service.keytab}

roles:
  nifi: {includes: [client], identities: [nifi], keystore: own, restart_order: 100}
