# A login over HTTPS is armoured by anonymous PKINIT. certmonger would have made this certificate (RFC 4556).
cd /var/lib/ipa/certs
cat >/tmp/kdc.cnf <<'END'
[extensions]
extendedKeyUsage = 1.3.6.1.5.2.3.5
subjectAltName = otherName:1.3.6.1.5.2.2;SEQUENCE:principal
[principal]
realm = EXP:0,GeneralString:LAB.TEST
name = EXP:1,SEQUENCE:name
[name]
type = EXP:0,INTEGER:2
parts = EXP:1,SEQUENCE:parts
[parts]
service = GeneralString:krbtgt
instance = GeneralString:LAB.TEST
END
openssl req -x509 -newkey rsa:2048 -noenc -days 3650 -subj /CN=kdc.lab.test -keyout kdc.key -out kdc.crt \
	-config /tmp/kdc.cnf -extensions extensions
cp kdc.crt /var/lib/ipa-client/pki/kdc-ca-bundle.pem
