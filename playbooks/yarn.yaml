files:
  yarn.keytab: &keytab {kind: keytab, directory: hadoop, owner: yarn, group: hadoop, mode: "0400"}
  rm.service.keytab: {<<: *keytab, directory: keytabs}
  nm.service.keytab: {<<: *keytab, directory: keytabs}
  yarn-site.xml: &site {kind: settings, keep_access: true, directory: hadoop, owner: root, group: hadoop, mode: "0644"}
  capacity-scheduler.xml: *site
  yarn-env.sh: {<<: *site, syntax: shell}
  resourcemanager.jaas: {<<: *site, syntax: jaas, keep_access: false}
  # The executor refuses a file that anyone but root could change.
  container-executor.cfg: {kind: settings, syntax: cfg, directory: hadoop, owner: root, group: hadoop, mode: "0440"}
  nodemanager-folders: &folders {kind: folder, paths: folders.task_local, owner: yarn, group: hadoop, mode: "0755"}
  nodemanager-log-folders: {<<: *folders, paths: folders.task_logs}

identities:
  resourcemanager: &daemon
    principal: "yarn{{service_suffix}}/_HOST"
    also: [HTTP/_HOST]
    keytab: yarn.keytab
    user: yarn
    ambari: {principal: rm/_HOST, keytab: rm.service.keytab}
  nodemanager: {<<: *daemon, ambari: {principal: nm/_HOST, keytab: nm.service.keytab}}

roles:
  resourcemanager:
    includes: [hadoop-daemon]
    identities: [resourcemanager]
    master: true
    calls: [namenode]
    restart_order: 50
    tls_ports: [8090]
    reloads: &reloads {keystore: "3.3.1", truststore: true}
    health:
      keep: one
      functions: |
        admin() { log_in && run_java org.apache.hadoop.yarn.client.cli.RMAdminCLI "$@"; }
        # Sets $id to this ResourceManager's and $others to its peers'. Fails if it has none.
        find_ids() {
          [ "$(setting yarn.resourcemanager.ha.enabled)" = true ] || return
          key=$(settings | grep -E '^yarn.resourcemanager.(hostname|address)[.]' |
            grep -iE "=($HOST|${HOST%%.*})(:|$)" | head -n 1)
          key=${key%%=*}
          id=$(setting yarn.resourcemanager.ha.id "${key##*.}")
          others=$(setting yarn.resourcemanager.ha.rm-ids | tr ', ' '\n\n' | grep -vxF -e "$id")
        }
        is_active() { admin -getServiceState "$1" | grep -x active; }
      ready: if find_ids; then admin -getServiceState "$id"; fi
      active: find_ids && is_active "$id"
      # With automatic failover it cannot be told to hand over. A standby takes over once it has gone.
      before: |
        find_ids && [ "$(setting yarn.resourcemanager.ha.automatic-failover.enabled)" = false ] && is_active "$id" || exit 0
        admin -transitionToStandby "$id" || exit
        for other in $others; do admin -transitionToActive "$other" && exit; done
        admin -transitionToActive "$id"
        exit 1
      after: |
        find_ids || exit 0
        for each in $others "$id"; do is_active "$each" && exit; done
        echo "no ResourceManager is active"
        exit 1
    when: ["version=2,3"]
  nodemanager:
    includes: [hadoop-daemon]
    identities: [nodemanager]
    runs_jobs: true
    calls: [resourcemanager]
    restart_order: 60
    tls_ports: [8044, {port: 13562, when: [hadoop]}]  # The second is the shuffle.
    reloads: *reloads
    when: ["version=2,3"]

rules:
  - {roles: [nodemanager], files: [nodemanager-folders, nodemanager-log-folders]}

  - roles: [client]
    when: ["version=2,3"]
    settings:
      yarn-site.xml:
        yarn.resourcemanager.principal: "{{resourcemanager.principal}}"
        yarn.resourcemanager.keytab: "{{resourcemanager.keytab}}"
        yarn.resourcemanager.webapp.spnego-principal: "{{spnego.principal}}"
        yarn.resourcemanager.webapp.spnego-keytab-file: "{{spnego.keytab}}"
        yarn.nodemanager.principal: "{{nodemanager.principal}}"
        yarn.nodemanager.keytab: "{{nodemanager.keytab}}"
        yarn.nodemanager.webapp.spnego-principal: "{{spnego.principal}}"
        yarn.nodemanager.webapp.spnego-keytab-file: "{{spnego.keytab}}"
        yarn.acl.enable: "true"
        yarn.admin.acl: &admins {users: ["{{resourcemanager.user}}", "{{admins.users}}"], groups: ["{{admins.groups}}"]}
  - roles: [client]
    when: ["version=2,3", tls]
    settings:
      yarn-site.xml:
        yarn.http.policy: HTTPS_ONLY

  # The default executor runs every job as the NodeManager's user, who can read its keytab and keystore.
  - roles: [nodemanager, mapred]
    when: ["version=2,3", executor]
    settings:
      yarn-site.xml:
        yarn.nodemanager.container-executor.class: org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor
        # It has to be the program's own group, which packages choose differently.
        yarn.nodemanager.linux-container-executor.group: &group {value: "{{executor.group}}", merge: default}
      container-executor.cfg:
        yarn.nodemanager.linux-container-executor.group: *group
        min.user.id: {value: "{{executor.min_user_id}}", merge: default}
        banned.users:
          value: "{{namenode.user}},{{nodemanager.user}},{{jobhistory.user}},bin{{executor.banned_users}}"
          merge: include
  - roles: [nodemanager, mapred]
    when: ["version=2,3", executor, executor.group.named]
    settings:
      yarn-site.xml: &named_group {yarn.nodemanager.linux-container-executor.group: "{{executor.group}}"}
      container-executor.cfg: *named_group
  - roles: [nodemanager, mapred]
    when: ["version=2,3", executor, executor.min_user_id.named]
    settings:
      container-executor.cfg: {min.user.id: "{{executor.min_user_id}}"}
  - roles: [nodemanager, mapred]
    when: ["version=2,3", executor, executor.allowed_system_users]
    settings:
      container-executor.cfg:
        allowed.system.users: "{{executor.allowed_system_users}}"

  # A grant on any ancestor is enough, and root's default is `*`: no queue's ACL counts until root's is narrow.
  - roles: [resourcemanager, mapred]
    when: ["version=2,3"]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.root.acl_administer_queue: *admins
        yarn.scheduler.capacity.root.default.acl_administer_queue: {users: [], merge: default, replaces: ["*"]}
  - roles: [resourcemanager, mapred]
    when: ["version=2,3", queues]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.root.acl_submit_applications: {users: []}
        yarn.scheduler.capacity.root.default.acl_submit_applications: {value: "*", merge: default}
  # The REST API skips hadoop-policy.xml, so only a queue's ACL keeps others than `users` from submitting there.
  - roles: [resourcemanager, mapred]
    when: ["version=2,3", users.limited]
    settings:
      yarn-site.xml:
        yarn.webapp.filter-entity-list-by-user: {value: "true", merge: default}
  - roles: [resourcemanager, mapred]
    when: ["version=2,3", users.limited, not queues]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.root.acl_submit_applications: &cluster_users
          users: ["{{users.users}}", "{{service_users}}", "{{admins.users}}"]
          groups: ["{{users.groups}}", "{{admins.groups}}", "{{superuser_group}}"]
          merge: default
          replaces: ["*"]
        yarn.scheduler.capacity.root.default.acl_submit_applications: {<<: *cluster_users, merge: replace}
  - roles: [resourcemanager, mapred]
    when: ["version=2,3", users.limited, queues]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.root.default.acl_submit_applications: *cluster_users
  - roles: [resourcemanager, mapred]
    for_each: queues
    when: ["version=2,3", not queue=root]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.root.{{queue}}.acl_submit_applications:
          &submit {users: ["{{submit.users}}"], groups: ["{{submit.groups}}"]}
        yarn.scheduler.capacity.root.{{queue}}.acl_administer_queue:
          {users: ["{{administer.users}}"], groups: ["{{administer.groups}}"]}
  - roles: [resourcemanager, mapred]
    for_each: queues
    when: ["version=2,3", queue=root]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.root.acl_submit_applications: *submit
        yarn.scheduler.capacity.root.acl_administer_queue:
          users: ["{{resourcemanager.user}}", "{{admins.users}}", "{{administer.users}}"]
          groups: ["{{admins.groups}}", "{{administer.groups}}"]
  - roles: [resourcemanager, mapred]
    for_each: queues
    when: ["version=2,3", users.limited, submit.everyone]
    settings:
      capacity-scheduler.xml:
        yarn.scheduler.capacity.{{queue.path}}.acl_submit_applications: {<<: *cluster_users, merge: set}

  - roles: [resourcemanager, mapred]
    when: ["version=2,3", zookeeper_sasl]
    settings:
      resourcemanager.jaas:
        Client: '{{keytab_login}} keyTab="{{resourcemanager.keytab}}" principal="{{resourcemanager.login}}";'
      yarn-env.sh:
        YARN_RESOURCEMANAGER_OPTS: -Djava.security.auth.login.config={{path.resourcemanager.jaas}}
  - roles: [resourcemanager, mapred]
    when: [zookeeper_sasl, version=3]
    settings:
      yarn-site.xml: {hadoop.zk.acl: "sasl:{{resourcemanager.service}}:cdrwa"}
  - roles: [resourcemanager, mapred]
    when: [zookeeper_sasl, version=2]
    settings:
      yarn-site.xml: {yarn.resourcemanager.zk-acl: "sasl:{{resourcemanager.service}}:cdrwa"}
