# How to recognise each product on a host: as Apache's tarballs, Bigtop, HDP, CDH and TDP lay it out.
products:
  hadoop:
    reads: [core-site.xml, hdfs-site.xml, yarn-site.xml, mapred-site.xml]
    folders: [/etc/hadoop/conf, /etc/hadoop/conf.*, /etc/hadoop]
    homes: [/opt/hadoop*, /opt/tdp/hadoop, /opt/cloudera/parcels/CDH/lib/hadoop, /usr/local/hadoop*, /usr/lib/hadoop,
            /usr/hdp/current/hadoop-client, /usr/bigtop/current/hadoop-client]
    in_home: [etc/hadoop, conf]
    jar_folders: [share/hadoop/common, .]
    jars: [hadoop-common, hadoop-core]
    folder_variables: [HADOOP_CONF_DIR]
    home_variables: [HADOOP_HOME, HADOOP_PREFIX, HADOOP_COMMON_HOME, hadoop.home.dir]
    generated: [/run/cloudera-scm-agent/process/*, /var/run/cloudera-scm-agent/process/*]
    accounts: [root, hdfs, yarn, mapred, hduser, kms, httpfs]
    programs: [java, jsvc, jsvc.exec]
    defaults: {hadoop.tmp.dir: "/tmp/hadoop-${user.name}"}
    daemons:
      namenode:
        main: [org.apache.hadoop.hdfs.server.namenode.NameNode]
        reads: &hdfs [core-site.xml, hdfs-site.xml]
        principal: dfs.namenode.kerberos.principal
        keytab: dfs.namenode.keytab.file
        hosts: [fs.defaultFS, fs.default.name, dfs.namenode.rpc-address*]
      zkfc:
        main: [org.apache.hadoop.hdfs.tools.DFSZKFailoverController]
        reads: *hdfs
        principal: dfs.namenode.kerberos.principal
        keytab: dfs.namenode.keytab.file
        hosts: [dfs.namenode.rpc-address.*]
        only_if: dfs.ha.automatic-failover.enabled*
      secondarynamenode:
        main: [org.apache.hadoop.hdfs.server.namenode.SecondaryNameNode]
        reads: *hdfs
        principal: dfs.secondary.namenode.kerberos.principal
        keytab: dfs.secondary.namenode.keytab.file
        hosts: [dfs.namenode.secondary.http*-address, dfs.secondary.http.address]
      journalnode:
        main: [org.apache.hadoop.hdfs.qjournal.server.JournalNode]
        reads: *hdfs
        principal: dfs.journalnode.kerberos.principal
        keytab: dfs.journalnode.keytab.file
        hosts: [dfs.namenode.shared.edits.dir*]
      datanode:
        main: [org.apache.hadoop.hdfs.server.datanode.DataNode, org.apache.hadoop.hdfs.server.datanode.SecureDataNodeStarter]
        reads: *hdfs
        principal: dfs.datanode.kerberos.principal
        keytab: dfs.datanode.keytab.file
        host_files: [dfs.hosts, workers, slaves]
      resourcemanager:
        main: [org.apache.hadoop.yarn.server.resourcemanager.ResourceManager]
        reads: [core-site.xml, yarn-site.xml, capacity-scheduler.xml]
        principal: yarn.resourcemanager.principal
        keytab: yarn.resourcemanager.keytab
        hosts: [yarn.resourcemanager.hostname*, yarn.resourcemanager.address*]
      nodemanager:
        main: [org.apache.hadoop.yarn.server.nodemanager.NodeManager]
        reads: [core-site.xml, yarn-site.xml]
        principal: yarn.nodemanager.principal
        keytab: yarn.nodemanager.keytab
        host_files: [yarn.resourcemanager.nodes.include-path, workers, slaves]
      jobhistory:
        main: [org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer]
        reads: [core-site.xml, mapred-site.xml, yarn-site.xml]
        principal: mapreduce.jobhistory.principal
        keytab: mapreduce.jobhistory.keytab
        hosts: [mapreduce.jobhistory.address]
      timelineserver:
        main: [org.apache.hadoop.yarn.server.applicationhistoryservice.ApplicationHistoryServer]
        reads: [core-site.xml, yarn-site.xml]
        principal: yarn.timeline-service.principal
        keytab: yarn.timeline-service.keytab
        hosts: [yarn.timeline-service.hostname]
        only_if: yarn.timeline-service.enabled
      kms:
        main: [org.apache.hadoop.crypto.key.kms.server.KMSWebServer]
        reads: [core-site.xml, kms-site.xml, kms-acls.xml]
        principal: hadoop.kms.authentication.kerberos.principal
        keytab: hadoop.kms.authentication.kerberos.keytab
      httpfs:
        main: [org.apache.hadoop.fs.http.server.HttpFSServerWebServer]
        reads: [core-site.xml, hdfs-site.xml, httpfs-site.xml]
        principal: httpfs.hadoop.authentication.kerberos.principal
        keytab: httpfs.hadoop.authentication.kerberos.keytab
      jobtracker:
        main: [org.apache.hadoop.mapred.JobTracker]
        reads: &first [core-site.xml, mapred-site.xml]
        principal: mapreduce.jobtracker.kerberos.principal
        keytab: mapreduce.jobtracker.keytab.file
        hosts: [mapred.job.tracker]
      tasktracker:
        main: [org.apache.hadoop.mapred.TaskTracker]
        reads: *first
        principal: mapreduce.tasktracker.kerberos.principal
        keytab: mapreduce.tasktracker.keytab.file
        host_files: [slaves]

  zookeeper:
    reads: [zoo.cfg]
    syntax: properties
    folders: [/etc/zookeeper/conf]
    homes: [/opt/*zookeeper*, /opt/tdp/zookeeper, /usr/local/*zookeeper*, /usr/lib/zookeeper, /usr/hdp/current/zookeeper-server]
    jars: [zookeeper]
    folder_variables: [ZOOCFGDIR]
    home_variables: [ZOOKEEPER_HOME]
    daemons:
      zookeeper:
        main: [org.apache.zookeeper.server.quorum.QuorumPeerMain, org.apache.zookeeper.server.ZooKeeperServerMain]
        jaas: Server
        hosts: [server.*, "*zookeeper.quorum", hadoop.zk.address, zookeeper.connect]

  hbase:
    reads: [hbase-site.xml]
    folders: [/etc/hbase/conf, /etc/hbase/conf.*]
    homes: [/opt/hbase*, /opt/tdp/hbase, /usr/local/hbase*, /usr/lib/hbase, /usr/hdp/current/hbase-client]
    jars: [hbase-common]
    folder_variables: [HBASE_CONF_DIR]
    home_variables: [HBASE_HOME, hbase.home.dir]
    daemons:
      hbase-master:
        main: [org.apache.hadoop.hbase.master.HMaster]
        reads: &hbase [core-site.xml, hbase-site.xml]
        principal: hbase.master.kerberos.principal
        keytab: hbase.master.keytab.file
        hosts: [hbase.masters]
        host_files: [backup-masters]
      hbase-regionserver:
        main: [org.apache.hadoop.hbase.regionserver.HRegionServer]
        reads: *hbase
        principal: hbase.regionserver.kerberos.principal
        keytab: hbase.regionserver.keytab.file
        host_files: [regionservers]

  hive:
    reads: [hive-site.xml]
    folders: [/etc/hive/conf, /etc/hive/conf.*]
    homes: [/opt/*hive*, /opt/tdp/hive, /usr/local/*hive*, /usr/lib/hive, /usr/hdp/current/hive-client]
    jars: [hive-common]
    folder_variables: [HIVE_CONF_DIR]
    home_variables: [HIVE_HOME]
    daemons:
      hive-metastore:
        main: [org.apache.hadoop.hive.metastore.HiveMetaStore]
        reads: [core-site.xml, hive-site.xml, hivemetastore-site.xml, metastore-site.xml]
        principal: hive.metastore.kerberos.principal
        keytab: hive.metastore.kerberos.keytab.file
        hosts: [hive.metastore.uris]
      hiveserver2:
        main: [org.apache.hive.service.server.HiveServer2]
        reads: [core-site.xml, hive-site.xml, hiveserver2-site.xml]
        principal: hive.server2.authentication.kerberos.principal
        keytab: hive.server2.authentication.kerberos.keytab
        hosts: [hive.server2.thrift.bind.host]

  oozie:
    reads: [oozie-site.xml]
    folders: [/etc/oozie/conf]
    homes: [/opt/oozie*, /usr/local/oozie*, /usr/lib/oozie, /usr/hdp/current/oozie-server]
    jars: [oozie-core]
    folder_variables: [OOZIE_CONFIG, oozie.config.dir]
    home_variables: [OOZIE_HOME, oozie.home.dir]
    daemons:
      oozie:
        main: [org.apache.oozie.server.EmbeddedOozieServer, -Doozie.config.file=oozie-site.xml]
        principal: oozie.service.HadoopAccessorService.kerberos.principal
        keytab: oozie.service.HadoopAccessorService.keytab.file
        hosts: [oozie.base.url]

  kafka:
    reads: [server.properties]
    syntax: properties
    folders: [/etc/kafka/conf, /etc/kafka]
    homes: [/opt/kafka*, /opt/tdp/kafka, /usr/local/kafka*, /usr/lib/kafka, /usr/hdp/current/kafka-broker]
    in_home: [config]
    jar_folders: [libs]
    jars: [kafka-clients]
    home_variables: [KAFKA_HOME]
    daemons:
      kafka: {main: [kafka.Kafka], jaas: KafkaServer}

  flume:
    reads: [flume.conf]
    syntax: properties
    folders: [/etc/flume-ng/conf, /etc/flume/conf]
    homes: [/opt/*flume*, /usr/lib/flume*]
    jars: [flume-ng-core]
    daemons:
      flume: {main: [org.apache.flume.node.Application], principal: "*.hdfs.kerberosPrincipal", keytab: "*.hdfs.kerberosKeytab"}

  sqoop:
    reads: [sqoop.properties]
    syntax: properties
    folders: [/etc/sqoop2/conf]
    folder_variables: [sqoop.config.dir]
    daemons:
      sqoop:
        main: [org.apache.sqoop.server.SqoopJettyServer]
        principal: org.apache.sqoop.*authentication.kerberos.principal
        keytab: org.apache.sqoop.*authentication.kerberos.keytab

  hue:
    reads: [hue.ini]
    syntax: ini
    folders: [/etc/hue/conf]
    folder_variables: [HUE_CONF_DIR]
    programs: [hue, python, python2.7, python3]
    daemons:
      hue:
        main: [runcpserver, rungunicornserver]
        principal: desktop/kerberos/hue_principal
        keytab: desktop/kerberos/hue_keytab

  azkaban:
    reads: [azkaban.properties]
    syntax: properties
    homes: [/opt/azkaban, /opt/azkaban*web*, /opt/azkaban*solo*]
    home_variables: [serverpath]
    daemons:
      azkaban: {main: [azkaban.soloserver.AzkabanSingleServer]}
      azkaban-web: {main: [azkaban.webapp.AzkabanWebServer]}

  azkaban-jobtypes:
    reads: [commonprivate.properties]
    syntax: properties
    homes: [/opt/azkaban*]
    in_home: [plugins/jobtypes]
    home_variables: [serverpath]
    daemons:
      azkaban-executor: {main: [azkaban.execapp.AzkabanExecutorServer], principal: proxy.user, keytab: proxy.keytab.location}

  trino:
    reads: [config.properties]
    syntax: properties
    folders: [/etc/trino]
    homes: [/opt/trino*]
    in_home: [etc]
    jars: [trino-main, io.trino_trino-main]
    programs: [java, trino-server]
    daemons:
      trino:
        main: [io.trino.server.TrinoServer]
        principal: http-server.authentication.krb5.service-name
        keytab: http-server.authentication.krb5.keytab

  knox:
    reads: [gateway-site.xml]
    folders: [/etc/knox/conf]
    homes: &knox [/opt/knox*, /opt/tdp/knox, /usr/local/knox*, /usr/lib/knox, /usr/hdp/current/knox-server]
    jars: [gateway-server]
    folder_variables: [KNOX_GATEWAY_CONF_DIR]
    home_variables: [GATEWAY_HOME]
    daemons:
      knox: {main: [org.apache.knox.gateway.GatewayServer, gateway.jar], jaas: com.sun.security.jgss.initiate}

  knox-security:
    reads: [master]
    syntax: properties
    folders: [/var/lib/knox/data*/security]
    homes: *knox
    in_home: [data/security]

  spark:
    reads: [spark-defaults.conf]
    syntax: properties
    folders: [/etc/spark*/conf]
    homes: [/opt/spark*, /opt/tdp/spark3, /usr/lib/spark]
    jar_folders: [jars]
    jars: [spark-core_2.13, spark-core_2.12, spark-core_2.11]
    folder_variables: [SPARK_CONF_DIR]
    home_variables: [SPARK_HOME]
    daemons:
      spark-history:
        main: [org.apache.spark.deploy.history.HistoryServer]
        principal: spark.history.kerberos.principal
        keytab: spark.history.kerberos.keytab
        hosts: [spark.yarn.historyServer.address]

  # These have no daemon that we know, but their settings name keytabs.
  ranger-admin: {reads: [ranger-admin-site.xml], folders: [/etc/ranger/admin/conf]}
  ranger-usersync: {reads: [ranger-ugsync-site.xml], folders: [/etc/ranger/usersync/conf]}
  nifi: {reads: [nifi.properties], syntax: properties, folders: [/etc/nifi/conf], homes: [/opt/nifi*]}
