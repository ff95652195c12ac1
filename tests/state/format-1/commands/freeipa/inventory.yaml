realm: LAB.TEST
tls: false
host_principal: false
kdc: {"backend": "freeipa", "server": "kdc.lab.test", "user": "hadoop-admin", "password_file": "/run/lab/ipa.password", "ca_file": "/run/lab/kdc.lab.test.crt"}
hosts: ['n0001.lab.test']
keytabs: [{path: /etc/etl.keytab, principals: [etl], hosts: [all]}]
