#!/bin/bash
# Stands in for Hadoop's start scripts, which Maven does not carry. Installed under each of their names.
program=${0##*/}
command=$1
shift
base=org.apache.hadoop
export HADOOP_CONF_DIR=${HADOOP_CONF_DIR:-/etc/hadoop/conf}

case "$program $command" in
    "hadoop fs" | "hdfs dfs") main=$base.fs.FsShell ;;
    "hadoop jar" | "yarn jar") main=$base.util.RunJar ;;
    "hadoop dtutil") main=$base.security.token.DtUtilShell ;;
    "hadoop kerbname") main=$base.security.HadoopKerberosName ;;
    "hadoop version") main=$base.util.VersionInfo ;;
    "hdfs namenode") main=$base.hdfs.server.namenode.NameNode ;;
    "hdfs secondarynamenode") main=$base.hdfs.server.namenode.SecondaryNameNode ;;
    "hdfs datanode") main=$base.hdfs.server.datanode.DataNode ;;
    "hdfs journalnode") main=$base.hdfs.qjournal.server.JournalNode ;;
    "hdfs zkfc") main=$base.hdfs.tools.DFSZKFailoverController ;;
    "hdfs dfsadmin") main=$base.hdfs.tools.DFSAdmin ;;
    "hdfs haadmin") main=$base.hdfs.tools.DFSHAAdmin ;;
    "hdfs fetchdt") main=$base.hdfs.tools.DelegationTokenFetcher ;;
    "hdfs getconf") main=$base.hdfs.tools.GetConf ;;
    "hdfs groups") main=$base.hdfs.tools.GetGroups ;;
    "yarn resourcemanager") main=$base.yarn.server.resourcemanager.ResourceManager ;;
    "yarn nodemanager") main=$base.yarn.server.nodemanager.NodeManager ;;
    "yarn rmadmin") main=$base.yarn.client.cli.RMAdminCLI ;;
    "yarn node") main=$base.yarn.client.cli.NodeCLI ;;
    "yarn application") main=$base.yarn.client.cli.ApplicationCLI; set -- application "$@" ;;
    "mapred historyserver") main=$base.mapreduce.v2.hs.JobHistoryServer ;;
    "mapred job") main=$base.mapred.JobClient ;;
    "zookeeper server") main=org.apache.zookeeper.server.quorum.QuorumPeerMain ;;
    "zookeeper client") main=org.apache.zookeeper.ZooKeeperMain ;;
    *) main=$command ;; # A class, or a .java file.
esac

if [ "$program" = zookeeper ]; then
    settings=(/etc/zookeeper/conf/java.env)
    flag_variables=("${command^^}_JVMFLAGS" JVMFLAGS)
else
    settings=("$HADOOP_CONF_DIR"/{hadoop,"$program"}-env.sh)
    own=${program^^}_${command^^}_OPTS
    flag_variables=(HADOOP_OPTS "${own//[^A-Z_]/_}")
fi
for file in $(printf '%s\n' "${settings[@]}" | uniq); do
    [ -f "$file" ] && . "$file"
done
flags=
for variable in "${flag_variables[@]}"; do
    flags+=" ${!variable}"
done

home=/run/lab/hadoop
exec java $(<$home/jvm.options) $flags -cp "$home/lib/*:$HADOOP_CONF_DIR${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" "$main" "$@"
