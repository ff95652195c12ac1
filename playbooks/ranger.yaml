# Identities and stores only. Ranger's settings are the operator's own.
gives_way: true

directories:
  ranger-admin: /etc/ranger/admin/conf
  ranger-usersync: /etc/ranger/usersync/conf

files:
  rangeradmin.keytab: &keytab {kind: keytab, directory: ranger-admin, owner: ranger, group: ranger, mode: "0400"}
  rangerlookup.keytab: *keytab
  rangerusersync.keytab: {<<: *keytab, directory: ranger-usersync}
  rangeradmin.service.keytab: &ambari {<<: *keytab, directory: keytabs}
  rangerlookup.service.keytab: *ambari
  rangerusersync.service.keytab: *ambari

identities:
  rangeradmin:
    principal: "rangeradmin{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: rangeradmin.keytab
    user: ranger
    ambari: {principal: rangeradmin/_HOST, also: [HTTP/_HOST], keytab: rangeradmin.service.keytab}
  rangerlookup:
    principal: "rangerlookup{{service_suffix}}/_HOST"
    keytab: rangerlookup.keytab
    user: rangerlookup
    ambari: {principal: rangerlookup/_HOST, keytab: rangerlookup.service.keytab}
  rangerusersync:
    principal: "rangerusersync{{service_suffix}}/_HOST"
    keytab: rangerusersync.keytab
    user: rangerusersync
    ambari: {principal: rangerusersync/_HOST, keytab: rangerusersync.service.keytab}

roles:
  ranger-admin: {includes: [client], identities: [rangeradmin, rangerlookup], keystore: own, restart_order: 17}
  ranger-usersync: {includes: [client], identities: [rangerusersync], keystore: false, restart_order: 18}
