"""A file of each syntax, with the oddities that real ones have."""

XML = b"""\
<?xml version="1.0"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<!-- caf\xc3\xa9 <property><name>commented</name><value>x</value></property> -->
<configuration>
\t<property>
\t\t<name> twice </name>
\t\t<value>first</value>
\t</property>
\t<property><name>twice</name><value>second</value><description>why</description></property>
\t<property><name>locked</name><value>first</value><final>true</final></property>
\t<property><name>locked</name><value>second</value></property>
\t<property><name>blanked</name><value>first</value></property>
\t<property><name>blanked</name><value/></property>
\t<property name="short" value="form"/>
\t<property><name>bare</name></property>
\t<property>
\t\t<name>acl</name>
\t\t<value> a<!-- not b -->&amp;<![CDATA[<c>]]></value>
\t</property>
</configuration>
"""

PROPERTIES = b"""\
# caf\xe9 \\
twice = first
twice : second
long = a, \\
       b
bare
spaced\\ key  value \\u00e9\\t
last=x\\"""

CFG = b"""\
# the executor
min.user.id=1000#no system users
banned.users=#unset
twice=first
twice=second

[docker]
  module.enabled=false
"""

KRB5 = b"""\
# site
[libdefaults]
    default_realm = OLD.TEST
    ; forwardable = true
    quoted = " a\\tb"

[realms]
    OLD.TEST = {
        kdc = one.test
        # spare
        kdc = two.test:88
    }
    LATE.TEST =
    {
        kdc = late.test
    }

[libdefaults]
    rdns = false"""

JAAS = b"""\
/* Client { not this }; */
Server {
    com.sun.security.auth.module.Krb5LoginModule required // a } here
    keyTab="/etc/a};.keytab";
};
"""

SHELL = b"""\
# JVM flags
export HADOOP_OPTS="-Xmx1g"
SECURE_USER=nobody"""

INI = b"""\
[desktop]
  secret_key=abc  # keep
  banner='''two
[lines]'''
  ## http_port=8888
  [[kerberos]]
    ## hue_keytab=
    hue_principal = "hue/a#b"

#####
# Notebooks
#####

[notebook]
  show=true
"""

ALLOCATIONS = b"""<?xml version="1.0"?>
<!-- Ask before you change this. -->
<allocations>
  <queue name="etl">
    <weight>2</weight>
    <aclSubmitApps>etl </aclSubmitApps>
    <pool name="nightly"><aclAdministerApps>*</aclAdministerApps></pool>
  </queue>
  <userMaxAppsDefault>5</userMaxAppsDefault>
  <queue name="adhoc"/>
</allocations>
"""

# From Knox 2.0.0: knoxcli.sh create-master --master 'sample secret'
KNOX_MASTER = b"""#1.0# Sat, Jan 02 2027 12:25:48.206
U1J2OHdPM3pQWTQ9OjpUUWNQelFCM095VU5EOG03VHhQMGdBPT06Okx3WmVwSmRUTkVVYzhHS1NCR3YxQUE9PQ==
"""
BY_SYNTAX = {
    "allocations": ALLOCATIONS,
    "xml": XML,
    "properties": PROPERTIES,
    "cfg": CFG,
    "krb5": KRB5,
    "jaas": JAAS,
    "json": b'{"authentication":{"class": "x"},\n "b": [1, "\\u00e9"]}',
    "shell": SHELL,
    "ini": INI,
    "knox-master": KNOX_MASTER,
}
NEW_KEYS = {
    "allocations": ["root/aclSubmitApps", "root.adhoc/aclSubmitApps", "root.a.b/aclAdministerApps"],
    "xml": ["new", "a&b"],
    "properties": ["new", "# a=b:é"],
    "cfg": ["banned.users", "docker/new", "gpu/new"],
    "krb5": ["libdefaults/new", "realms/NEW.TEST/kdc", "realms/LATE.TEST/a/b", "domain_realm/.x.test"],
    "jaas": ["Client"],
    "json": ["authorization"],
    "knox-master": [],
    "shell": ["HADOOP_OPTS", "SECURE_USER"],
    "ini": ["desktop/new", "desktop/kerberos/new", "desktop/a/b/new", "hadoop/a/new"],
}
