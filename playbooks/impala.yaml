# Identities and stores only, for impalad, statestored and catalogd alike. Their flags are the operator's own.
gives_way: true

directories:
  impala: /etc/impala/conf

files:
  impala.keytab: &keytab {kind: keytab, directory: impala, owner: impala, group: impala, mode: "0400"}
  impala.service.keytab: {<<: *keytab, directory: keytabs}

identities:
  impala:
    principal: "impala{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: impala.keytab
    user: impala
    ambari: {principal: impala/_HOST, also: [HTTP/_HOST], keytab: impala.service.keytab}

roles:
  impala: {includes: [client], identities: [impala], keystore: own, restart_order: 100}

rules:
  # Impala reads no Java store.
  - {roles: [impala], files: [key.pem, chain.pem, trust.pem]}
