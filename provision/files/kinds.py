"""The handler for each kind of file."""

from typing import Any

from provision.files.folder import FolderHandler
from provision.files.handler import Handler
from provision.files.host_files import HostFiles
from provision.files.keystore import KeystoreHandler
from provision.files.keytab import KeytabHandler
from provision.files.notice import NoticeHandler
from provision.files.pem import PemHandler
from provision.files.secret import SecretHandler
from provision.files.settings import SettingsHandler
from provision.files.signing_keystore import SigningKeystoreHandler
from provision.files.truststore import TruststoreHandler
from provision.model import files as model
from provision.model.notice import NoticeFile
from provision.state.schema import FileRecord

HANDLERS: dict[type[model.File], type[Handler[Any]]] = {
    model.KeytabFile: KeytabHandler,
    model.KeystoreFile: KeystoreHandler,
    model.TruststoreFile: TruststoreHandler,
    model.SigningKeystoreFile: SigningKeystoreHandler,
    model.PemFile: PemHandler,
    model.SecretFile: SecretHandler,
    model.SettingsFile: SettingsHandler,
    NoticeFile: NoticeHandler,
    model.Folder: FolderHandler,
}
_BY_KIND: dict[str, type[Handler[Any]]] = {h.kind: h for h in HANDLERS.values() if h.kind != "whole"}


def handler_for(files: HostFiles, file: model.File) -> Handler[Any]:
    return HANDLERS[type(file)](files, file)


def handler_on_record(record: FileRecord) -> type[Handler[Any]]:
    """For a file that the inventory no longer describes."""
    return _BY_KIND.get(record.kind, Handler)
