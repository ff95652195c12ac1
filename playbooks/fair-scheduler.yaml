# The same queue ACLs as yarn.yaml gives the Capacity Scheduler, on the ResourceManagers that use this one.
files:
  fair-scheduler.xml:
    kind: settings
    syntax: allocations
    keep_access: true
    directory: hadoop
    owner: root
    group: hadoop
    mode: "0644"
    only_if: {key: yarn.resourcemanager.scheduler.class, is: ["*FairScheduler"]}
    named_by: yarn.scheduler.fair.allocation.file

rules:
  # A grant on any ancestor is enough, and root's default is `*`.
  - roles: &roles [resourcemanager, mapred]
    when: ["version=2,3"]
    settings:
      fair-scheduler.xml:
        root/aclAdministerApps: {users: ["{{resourcemanager.user}}", "{{admins.users}}"], groups: ["{{admins.groups}}"]}
  - roles: *roles
    when: ["version=2,3", queues]
    settings:
      fair-scheduler.xml:
        root/aclSubmitApps: {users: []}
        root.default/aclSubmitApps: {value: "*", merge: default}
  - roles: *roles
    when: ["version=2,3", users.limited, not queues]
    settings:
      fair-scheduler.xml:
        root/aclSubmitApps: &cluster_users
          users: ["{{users.users}}", "{{service_users}}", "{{admins.users}}"]
          groups: ["{{users.groups}}", "{{admins.groups}}", "{{superuser_group}}"]
          merge: default
          replaces: ["*"]
  - roles: *roles
    when: ["version=2,3", users.limited, queues]
    settings:
      fair-scheduler.xml: {root.default/aclSubmitApps: *cluster_users}
  - roles: *roles
    for_each: queues
    when: ["version=2,3"]
    settings:
      fair-scheduler.xml:
        "{{queue.path}}/aclSubmitApps": {users: ["{{submit.users}}"], groups: ["{{submit.groups}}"]}
        "{{queue.path}}/aclAdministerApps": {users: ["{{administer.users}}"], groups: ["{{administer.groups}}"]}
  - roles: *roles
    for_each: queues
    when: ["version=2,3", queue=root]
    settings:
      fair-scheduler.xml:
        root/aclAdministerApps:
          users: ["{{resourcemanager.user}}", "{{admins.users}}", "{{administer.users}}"]
          groups: ["{{admins.groups}}", "{{administer.groups}}"]
  - roles: *roles
    for_each: queues
    when: ["version=2,3", users.limited, submit.everyone]
    settings:
      fair-scheduler.xml:
        "{{queue.path}}/aclSubmitApps": {<<: *cluster_users, merge: set}
