# yaml-language-server: $schema=docs/inventory.schema.json
#
# A small cluster on the embedded KDC. `provision build -i inventory.example.yaml --out out` makes its files
# and contacts nothing. Only `realm` and some hosts are required; docs/inventory.md has every key.
realm: HADOOP.EXAMPLE.COM

# Keys and progress are kept here, encrypted. Paths are relative to this file.
state: .provision

kdc:
  backend: file        # or kadmin.local, kadmin, active-directory, freeipa, keytabs
  max_key_age: 90d     # `apply` rotates older keys, with no outage

# What is left out is as `ssh HOST` would have it. Groups and hosts can have their own `ssh:`.
ssh: {user: deploy, sudo: true}

# `tls: false` is Kerberos alone.
tls:
  trust: ca            # or pinned: every truststore lists each host
  format: jks          # or pkcs12

hosts:
  - name: master1.example.com
    address: 192.0.2.10              # where SSH connects; also put in the certificate
    aliases: [namenode.example.com]  # further names for the certificate
    roles: [namenode, resourcemanager, jobhistory]
  - edge1.example.com                # no role: a client, which gets trust and no service key

groups:
  workers:
    hosts: ["worker[01:03].example.com"]
    roles: [datanode, nodemanager]

# Keytabs that no role covers. `etl` has no host part, so every holder gets the same key.
keytabs:
  - {path: /etc/etl/etl.keytab, principals: [etl], hosts: [edge1.example.com], owner: etl, group: etl, mode: "0400"}

# With this section, even empty, `apply` also writes Hadoop's security settings: see docs/hadoop.md.
# hadoop:
#   admins: {groups: [hadoop-admins]}
