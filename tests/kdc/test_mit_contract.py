from tests.kdc import rigs
from tests.kdc.contract import EnctypeProbe


class TestFile(EnctypeProbe):
    start = rigs.served_file


class TestKadminLocal(EnctypeProbe):
    start = rigs.kadmin_local


class TestKadminLocalOverSsh(EnctypeProbe):
    start = rigs.kadmin_local_over_ssh


class TestKadminWithKeytab(EnctypeProbe):
    start = rigs.kadmin_with_keytab


class TestKadminWithTicketAndNoExtract(EnctypeProbe):
    start = rigs.kadmin_with_ticket_and_no_extract
    exports = False
