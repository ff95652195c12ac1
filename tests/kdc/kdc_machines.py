"""Lab hosts as they are once MIT's server packages are installed, with a stand-in for systemctl."""

from pathlib import Path

from tests import lab

SYSTEMCTL = Path(lab.__file__).with_name("systemctl.sh")
RED_HAT = "/var/kerberos/krb5kdc"
# Debian's programs have their folders compiled in. Links give them Red Hat's, and its units are written here.
_AS_RED_HAT = f"""
mkdir -p {RED_HAT} && mv /etc/krb5kdc/kdc.conf {RED_HAT}
rm -r /etc/krb5kdc /var/lib/krb5kdc && ln -s {RED_HAT} /etc/krb5kdc && ln -s {RED_HAT} /var/lib/krb5kdc
echo '*/admin@EXAMPLE.COM *' >{RED_HAT}/kadm5.acl
cd /etc/systemd/system && touch krb5-kdc.service krb5-admin-server.service krb5-kpropd.service
"""
_RED_HAT_UNITS = {
    "krb5kdc": "Type=forking\nPIDFile=/run/krb5kdc.pid\nExecStart=/usr/sbin/krb5kdc -P /run/krb5kdc.pid",
    "kadmin": f"AssertPathExists=!{RED_HAT}/kpropd.acl\nExecStart=/usr/sbin/kadmind -nofork",
    "kprop": "ExecStart=/usr/sbin/kpropd -D",
}


def as_debian(host):
    host.write("/usr/local/bin/systemctl", SYSTEMCTL.read_bytes(), mode=0o755)
    host.run("sed s/@MYREALM/EXAMPLE.COM/ /usr/share/krb5-kdc/kdc.conf.template >/etc/krb5kdc/kdc.conf")


def as_red_hat(host):
    as_debian(host)
    host.run(_AS_RED_HAT)
    for name, lines in _RED_HAT_UNITS.items():
        host.write(f"/etc/systemd/system/{name}.service", f"{lines}\n")
