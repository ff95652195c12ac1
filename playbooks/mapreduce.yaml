files:
  mapred.keytab: &keytab {kind: keytab, directory: hadoop, owner: mapred, group: hadoop, mode: "0400"}
  jhs.service.keytab: &ambari_keytab {<<: *keytab, directory: keytabs}
  jt.service.keytab: *ambari_keytab
  tt.service.keytab: *ambari_keytab
  mapred-site.xml: &site {kind: settings, keep_access: true, directory: hadoop, owner: root, group: hadoop, mode: "0644"}
  mapred-queue-acls.xml: *site
  taskcontroller.cfg: {kind: settings, syntax: cfg, directory: hadoop, owner: root, group: hadoop, mode: "0400"}
  tasktracker-folders: &folders {kind: folder, paths: folders.task_local, owner: mapred, group: hadoop, mode: "0755"}
  tasktracker-log-folders: {<<: *folders, paths: folders.task_logs}

identities:
  mapred: {principal: "mapred{{service_suffix}}/_HOST", also: [host/_HOST], keytab: mapred.keytab, user: mapred}
  jobhistory: &daemon
    principal: "mapred{{service_suffix}}/_HOST"
    also: [HTTP/_HOST, host/_HOST]
    keytab: mapred.keytab
    user: mapred
    ambari: {principal: jhs/_HOST, keytab: jhs.service.keytab}
  jobtracker: {<<: *daemon, ambari: {principal: jt/_HOST, keytab: jt.service.keytab}}
  tasktracker: {<<: *daemon, ambari: {principal: tt/_HOST, keytab: tt.service.keytab}}

roles:
  # Any of MapReduce's daemons, for an inventory that does not say which.
  mapred:
    includes: [hadoop-daemon]
    identities: [mapred]
    any_daemon: true
    stands_for: [resourcemanager, nodemanager, jobhistory, jobtracker, tasktracker]
    restart_order: 70
    tls_ports: [19890, 8090, 8044]
    reloads: &reloads {keystore: "3.3.1", truststore: true}
  jobhistory:
    includes: [hadoop-daemon]
    identities: [jobhistory]
    calls: [namenode]
    restart_order: 70
    tls_ports: [19890]
    reloads: *reloads
    when: ["version=2,3"]
  jobtracker:
    includes: [hadoop-daemon]
    identities: [jobtracker]
    master: true
    calls: [namenode]
    restart_order: 50
    when: [version=1]
  tasktracker:
    includes: [hadoop-daemon]
    identities: [tasktracker]
    runs_jobs: true
    calls: [jobtracker]
    restart_order: 60
    when: [version=1]

rules:
  - {roles: [mapred], when: [hadoop, "version=2,3"], identities: [jobhistory, resourcemanager, nodemanager]}
  - {roles: [mapred], when: [hadoop, version=1], identities: [jobtracker, tasktracker]}
  - {roles: [tasktracker], files: [tasktracker-folders, tasktracker-log-folders]}

  - roles: [client]
    settings:
      mapred-site.xml:
        mapreduce.cluster.administrators:
          &admins {users: ["{{jobhistory.user}}", "{{admins.users}}"], groups: ["{{admins.groups}}"]}
        mapreduce.job.acl-modify-job: {users: [], merge: default, replaces: ["*"]}
  - roles: [jobhistory]
    when: [history_readers]
    settings:
      mapred-site.xml:
        mapreduce.cluster.administrators:
          {users: ["{{jobhistory.user}}", "{{admins.users}}", "{{history_readers}}"], groups: ["{{admins.groups}}"]}

  - roles: [client]
    when: ["version=2,3"]
    settings:
      mapred-site.xml:
        mapreduce.cluster.acls.enabled: "true"
        mapreduce.jobhistory.principal: "{{jobhistory.principal}}"
        mapreduce.jobhistory.keytab: "{{jobhistory.keytab}}"
        mapreduce.jobhistory.webapp.spnego-principal: "{{spnego.principal}}"
        mapreduce.jobhistory.webapp.spnego-keytab-file: "{{spnego.keytab}}"
        mapreduce.jobhistory.admin.acl: *admins
  - roles: [client]
    when: ["version=2,3", tls]
    settings:
      mapred-site.xml:
        mapreduce.jobhistory.http.policy: HTTPS_ONLY
        mapreduce.shuffle.ssl.enabled: {value: "true", final: true}
  - roles: [client]
    when: ["version=2,3", tls, history_host]
    settings:
      mapred-site.xml:
        mapreduce.jobhistory.webapp.https.address: {value: "{{history_host}}:19890", merge: default}

  - roles: [client]
    when: [version=1]
    settings:
      mapred-site.xml:
        mapred.acls.enabled: "true"
        mapred.cluster.administrators: *admins
        mapreduce.jobtracker.kerberos.principal: "{{jobtracker.principal}}"
        mapreduce.jobtracker.keytab.file: "{{jobtracker.keytab}}"
        mapreduce.tasktracker.kerberos.principal: "{{tasktracker.principal}}"
        mapreduce.tasktracker.keytab.file: "{{tasktracker.keytab}}"
  - roles: [client]
    when: [version=1, naming=service]
    settings:
      mapred-site.xml:
        mapreduce.jobtracker.kerberos.https.principal: host/_HOST@{{realm}}
        mapreduce.tasktracker.kerberos.https.principal: host/_HOST@{{realm}}
  - roles: [tasktracker, mapred]
    when: [version=1, executor]
    settings:
      mapred-site.xml:
        mapred.task.tracker.task-controller: org.apache.hadoop.mapred.LinuxTaskController
        mapreduce.tasktracker.group: &group {value: "{{executor.group}}", merge: default}
      taskcontroller.cfg:
        mapreduce.tasktracker.group: *group
        min.user.id: {value: "{{executor.min_user_id}}", merge: default}
        banned.users: {value: "{{namenode.user}},{{tasktracker.user}},bin{{executor.banned_users}}", merge: include}
  - roles: [tasktracker, mapred]
    when: [version=1, executor, executor.group.named]
    settings:
      mapred-site.xml: &named_group {mapreduce.tasktracker.group: "{{executor.group}}"}
      taskcontroller.cfg: *named_group
  - roles: [tasktracker, mapred]
    when: [version=1, executor, executor.min_user_id.named]
    settings:
      taskcontroller.cfg: {min.user.id: "{{executor.min_user_id}}"}
  - roles: [tasktracker, mapred]
    when: [version=1, executor, folders.task_local]
    settings:
      taskcontroller.cfg: {mapred.local.dir: "{{folders.task_local}}"}
  - roles: [tasktracker, mapred]
    when: [version=1, executor, folders.task_logs]
    settings:
      taskcontroller.cfg: {hadoop.log.dir: "{{folders.task_logs}}"}

  - roles: [jobtracker, mapred]
    when: [version=1]
    settings:
      mapred-queue-acls.xml:
        mapred.queue.default.acl-submit-job: {value: "*", merge: default, replaces: [""]}
        mapred.queue.default.acl-administer-jobs: {users: [], merge: default, replaces: ["*"]}
  - roles: [jobtracker, mapred]
    when: [version=1, queues]
    settings:
      mapred-site.xml:
        mapred.queue.names: {value: "default,{{queues}}", merge: include}
  - roles: [jobtracker, mapred]
    for_each: queues
    when: [version=1]
    settings:
      mapred-queue-acls.xml:
        mapred.queue.{{queue}}.acl-submit-job: {users: ["{{submit.users}}"], groups: ["{{submit.groups}}"]}
        mapred.queue.{{queue}}.acl-administer-jobs: {users: ["{{administer.users}}"], groups: ["{{administer.groups}}"]}
