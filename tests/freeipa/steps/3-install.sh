# FreeIPA's own installer, for the lab's realm, with no CA and so no certmonger, and no custodia or sssd.
ip link set lo up
ip address add 10.77.0.1/16 dev lo
hostname kdc.lab.test
printf '127.0.0.1 localhost\n::1 localhost\n10.77.0.1 kdc.lab.test\n' >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
install /tmp/3-systemctl /bin/systemctl
ln -sf /bin/true /usr/sbin/ipa-client-install
ln -s /bin/false /usr/sbin/pki-server
systemd-tmpfiles --create ipa.conf
mkdir -p /etc/krb5.conf.d /var/lib/sss/pubconf/krb5.include.d /var/lib/ipa-client/pki /var/log/ipa
cd /usr/lib/python3/dist-packages
# The CA's client library is imported whether or not there is a CA, and Debian does not have it.
mkdir pki
for module in __init__ account client crypto key kra system util; do
	echo 'PKIConnection = KRAClient = DES_EDE3_CBC_OID = AES_128_CBC_OID = None' >pki/$module.py
done
sed -i 's/^\( *\)self._call_certmonger(certmonger_ca="SelfSign")/\1return/' ipaserver/install/krbinstance.py
# Tickets go to files, since no namespace hides the kernel's keyring.
sed -i 's/kernel_keyring.is_persistent_keyring_supported()/False/' ipaserver/install/krbinstance.py
sed -i 's/^\( *\)custodia.create_instance()/\1pass/' ipaserver/install/server/install.py

cd /tmp
openssl req -x509 -newkey rsa:2048 -noenc -days 3650 -subj '/CN=Lab CA' -keyout ca.key -out ca.crt \
	-addext keyUsage=critical,keyCertSign,cRLSign 2>/dev/null
openssl req -x509 -newkey rsa:2048 -noenc -days 3650 -subj /CN=kdc.lab.test -keyout server.key -out server.crt \
	-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:kdc.lab.test 2>/dev/null
cat server.crt server.key ca.crt >server.pem
ipa-server-install --unattended --realm LAB.TEST --domain lab.test \
	--ds-password Manager-passw0rd --admin-password Admin-passw0rd --no-ntp --no-host-dns --no-pkinit --skip-mem-check \
	--http-cert-file server.pem --http-pin '' --dirsrv-cert-file server.pem --dirsrv-pin ''
sed -i s/processes=4/processes=2/ /etc/apache2/conf-*/ipa.conf
for unit in apache2 gssproxy krb5-admin-server krb5-kdc dirsrv@LAB-TEST; do
	systemctl stop $unit
done
