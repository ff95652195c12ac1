realm: LAB.TEST
tls: false
hosts: [n0001.lab.test]
state: ssh://n0001.lab.test/var/state
kdc: {backend: keytabs, folder: keytabs, servers: [kdc.lab.test]}


