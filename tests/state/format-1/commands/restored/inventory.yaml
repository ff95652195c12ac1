realm: LAB.TEST
hosts: [{name: one.old.test, address: 192.0.2.1}]
tls: {signed_by: company-issuer, requests: requests}
