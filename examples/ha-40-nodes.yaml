# yaml-language-server: $schema=../docs/inventory.schema.json
#
# Forty hosts: failover pairs for HDFS and YARN, HBase, Hive, Oozie, Hue, Azkaban and Kafka. Services live in
# a MIT realm with a replica; people log in to Active Directory. docs/cut-over.md has the steps.
realm: HADOOP.EXAMPLE.COM

kdc:
  backend: kadmin.local
  host: kdc1.hadoop.example.com
  servers: [kdc1.hadoop.example.com, kdc2.hadoop.example.com]
  max_key_age: 90d

ssh: {user: deploy, sudo: true, jump: bastion.example.com}

# The machines are joined to the domain, so host/ is theirs already.
host_principal: false

hosts:
  - {name: master3.hadoop.example.com, roles: [jobhistory, hdfs-admin]}
  - {name: edge1.hadoop.example.com, roles: [hue, hive-client, hbase-client]}
  - {name: edge2.hadoop.example.com, roles: [azkaban, flume, hive-client, hbase-client]}

groups:
  quorum:
    hosts: ["master[1:3].hadoop.example.com"]
    roles: [zookeeper, journalnode]
  masters:
    hosts: ["master[1:2].hadoop.example.com"]
    roles: [namenode, zkfc, resourcemanager, hbase-master]
  services:
    hosts: ["service[1:2].hadoop.example.com"]
    roles: [hive-metastore, hiveserver2, oozie]
    load_balancer: services.hadoop.example.com
  brokers:
    hosts: ["kafka[1:3].hadoop.example.com"]
    roles: [kafka]
  workers:
    hosts: ["worker[01:30].hadoop.example.com"]
    roles: [datanode, nodemanager, hbase-regionserver]

roles:
  # For `provision restart`. New keys and certificates need none, as the brokers are told to reload.
  kafka:
    restart: {command: systemctl restart kafka, batch: 1}

keytabs:
  - {path: /etc/etl/etl.keytab, principals: [etl], hosts: [edge2.hadoop.example.com], owner: etl, group: etl}

hadoop:
  admins: {groups: [hadoop-admins]}
  superuser_group: hdfs-admins
  users: {users: [etl], groups: [analysts, engineers]}
  queues:
    default: {submit: {groups: [analysts, engineers]}}
    etl: {submit: {users: [etl], groups: [engineers]}, administer: {groups: [engineers]}}
  proxy_users:
    hive: {groups: [analysts, engineers]}
    oozie: {groups: [engineers]}
    hue: {groups: [analysts, engineers]}
    azkaban: {users: [etl], groups: [engineers]}
  krb5_conf: true
  trusts:
    CORP.EXAMPLE.COM:
      kdcs: [dc1.corp.example.com, dc2.corp.example.com]
      domains: [corp.example.com]
      lower_case: true
  container_executor: {allowed_system_users: [etl, hive]}
  flume_sinks: [agent.sinks.to-hdfs]
  folders:
    namenode: [/data/1/name]
    journalnode: [/data/1/journal]
    datanode: [/data/1/hdfs, /data/2/hdfs]
    task_local: [/data/1/yarn, /data/2/yarn]
    task_logs: [/var/log/hadoop-yarn/containers]
