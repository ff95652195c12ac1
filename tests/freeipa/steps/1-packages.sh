# What FreeIPA needs to build and to run with no CA, and its source.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
printf 'force-unsafe-io\npath-exclude=/usr/share/man/*\npath-exclude=/usr/share/locale/*\n' >/etc/dpkg/dpkg.cfg.d/lab
sed -n 's/^deb /deb-src /p' /etc/apt/sources.list >/etc/apt/sources.list.d/source.list
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
	dpkg-dev gcc gettext make pkgconf \
	389-ds-base-dev libcurl4-openssl-dev libini-config-dev libjansson-dev libkrad-dev libkrb5-dev libldap-dev \
	libnspr4-dev libpopt-dev libpwquality-dev libsasl2-dev libssl-dev libsss-certmap-dev libsss-idmap-dev \
	libsss-nss-idmap-dev libtalloc-dev libtevent-dev libunistring-dev libverto-dev samba-dev uuid-dev \
	389-ds-base acl apache2 ca-certificates gssproxy iproute2 keyutils krb5-admin-server krb5-kdc krb5-kdc-ldap \
	krb5-otp krb5-pkinit krb5-user ldap-utils libapache2-mod-auth-gssapi libapache2-mod-lookup-identity \
	libapache2-mod-wsgi-py3 libnss3-tools librpm9 libsasl2-modules-gssapi-mit netbase p11-kit procps slapi-nis \
	ssl-cert systemd \
	python3-augeas python3-cffi python3-cryptography python3-dateutil python3-dbus python3-dnspython python3-gssapi \
	python3-jinja2 python3-jwcrypto python3-kdcproxy python3-ldap python3-libipa-hbac python3-libsss-nss-idmap \
	python3-lxml python3-netaddr python3-netifaces python3-psutil python3-pyasn1-modules \
	python3-qrcode python3-requests python3-setuptools python3-six python3-sss python3-systemd python3-usb \
	python3-yubico
apt-get clean
cd /usr/src
apt-get source --download-only freeipa
