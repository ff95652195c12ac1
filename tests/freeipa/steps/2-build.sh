# Debian's own build leaves the server out. This one leaves out the web UI, translations and tests.
cd /tmp
dpkg-source --extract /usr/src/freeipa_*.dsc freeipa
cd freeipa
export PYTHON=/usr/bin/python3 DEB_PYTHON_INSTALL_LAYOUT=deb am_cv_python_pythondir=/usr/lib/python3/dist-packages
./configure CFLAGS='-O0 -w' --prefix=/usr --sysconfdir=/etc --localstatedir=/var --libexecdir=/usr/lib \
	--libdir="/usr/lib/$(gcc -dumpmachine)" --with-ipaplatform=debian --with-sysconfenvdir=/etc/default \
	--enable-server --disable-static --disable-dependency-tracking --disable-pylint --without-ipa-join-xml \
	--without-ipatests --without-jslint
for folder in po pypi selinux ipasphinx install/ui daemons/ipa-sam; do
	printf 'all install:\n' >$folder/Makefile
done
make -j2
make install
mkdir -p /usr/share/ipa/ui
for account in kdcproxy ipaapi; do
	adduser --quiet --system --group --home / --no-create-home $account
done
usermod --append --groups ipaapi www-data
chmod 711 /var/lib/ipa/sysrestore
a2enmod auth_gssapi expires headers lookup_identity proxy proxy_ajp proxy_http rewrite session session_cookie ssl
a2ensite default-ssl
