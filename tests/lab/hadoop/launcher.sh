#!/bin/bash
# Stands in for Hadoop's start scripts, which Maven does not carry. Installed under each of their names.
program=${0##*/}
command=$1
shift
base=org.apache.hadoop
flags=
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
    "yarn timelineserver") main=$base.yarn.server.applicationhistoryservice.ApplicationHistoryServer ;;
    "hadoop key") main=$base.crypto.key.KeyShell ;;
    "hdfs crypto") main=$base.hdfs.tools.CryptoAdmin ;;
    "hadoop kms")
        main=$base.crypto.key.kms.server.KMSWebServer
        flags="-Dkms.config.dir=$HADOOP_CONF_DIR -Dlog4j.configuration=file:$HADOOP_CONF_DIR/log4j.properties"
        ;;
    "hdfs httpfs")
        main=$base.fs.http.server.HttpFSServerWebServer
        flags="$(printf -- "-Dhttpfs.%s.dir=$HOME " home log temp) -Dhttpfs.config.dir=$HADOOP_CONF_DIR"
        ;;
    "mapred jobtracker") main=$base.mapred.JobTracker ;;
    "mapred tasktracker") main=$base.mapred.TaskTracker ;;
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
    own=${own//[^A-Z_]/_}
    flag_variables=(HADOOP_OPTS "$own")
    [ "$program" = hdfs ] && flag_variables+=("HADOOP_${own#HDFS_}") # Hadoop 2's name for it.
fi
for file in $(printf '%s\n' "${settings[@]}" | uniq); do
    [ -f "$file" ] && . "$file"
done
for variable in "${flag_variables[@]}"; do
    flags+=" ${!variable}"
done

home=/run/lab/hadoop
flags="$(<$home/jvm.options) -Dhadoop.log.dir=/var/lib/hadoop/$USER/logs $flags"
if [ "$command" = datanode ] && [ "$UID" = 0 ]; then
    java=$(readlink -f "$(command -v java)")
    exec /usr/bin/jsvc -nodetach -home "${java%/bin/java}" -user "$HADOOP_SECURE_DN_USER" -pidfile /tmp/datanode.pid \
        -outfile '&1' -errfile '&2' ${flags//--add-opens*UNNAMED/} -Dlab.log.level=INFO \
        -cp "$(printf '%s:' $home/lib/*)$HADOOP_CONF_DIR" $base.hdfs.server.datanode.SecureDataNodeStarter
fi
exec java $flags -cp "$home/lib/*:$HADOOP_CONF_DIR${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" "$main" "$@"
