"""S3, FTP, FTPS and SFTP servers. Each has `.create_store()`, which returns an empty `storage.Store`."""

import ipaddress
import os
import pwd
import sys
import uuid
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
lazy import s3fs

from celeryflow.files.storage import Store
from tests.harness import programs
from tests.harness.server import HOST, Server


class S3Server(Server):
    """moto. Its objects do not survive a restart."""

    def prepare(self):
        self.options = {
            "endpoint_url": f"http://{HOST}:{self.port}",
            "key": "dummy",
            "secret": "dummy",
            "config_kwargs": {"retries": {"total_max_attempts": 1}, "proxies": {}},
        }
        return [sys.executable, "-m", "moto.server", "-H", HOST, "-p", self.port], {}

    @property
    def client(self):
        return s3fs.S3FileSystem(**self.options)

    def create_store(self):
        bucket = f"bucket-{uuid.uuid4().hex}"
        self.client.mkdir(bucket)
        return Store(f"s3://{bucket}", **self.options)


class FileServer(Server):
    """Serves a local directory. `.data_directory` and `.url` are those of the store that was created last."""

    scheme: str
    options: dict

    def create_store(self):
        self.data_directory = self.directory / "data" / uuid.uuid4().hex
        self.data_directory.mkdir(parents=True)
        self.data_directory.chmod(0o777)
        self.url = f"{self.scheme}://{HOST}:{self.port}{self._get_remote_path(self.data_directory)}"
        return Store(self.url, **self.options)

    def stop(self):
        """End the sessions too, which some servers leave running."""
        self.crash()

    def _get_remote_path(self, directory):
        return f"/{directory.name}"

    def _write_private_file(self, name, content):
        path = self.directory / name
        path.write_bytes(content)
        path.chmod(0o600)
        status = self.directory.stat()
        os.chown(path, status.st_uid, status.st_gid)
        return path


class FtpServer(FileServer):
    """pyftpdlib, with a password login."""

    scheme = "ftp"

    def prepare(self):
        (self.directory / "data").mkdir()
        self.options = {"username": "partner", "password": "s3cr/et@word"}
        login = "-u", self.options["username"], "-P", self.options["password"]
        return [sys.executable, "-m", "pyftpdlib", "-i", HOST, "-p", self.port, "-w", "-d", "data", *login], {}


class FtpsServer(FileServer):
    """vsftpd, which has no MLSD and requires the data channel to resume the control channel's TLS session."""

    scheme = "ftps"
    refuses_root = True

    def __init__(self, *, is_implicit=False):
        self._is_implicit = is_implicit
        super().__init__()

    def prepare(self):
        certificate, key = _create_certificate()
        certificate_path = self._write_private_file("certificate.pem", certificate)
        self.options = {"ca_file": str(certificate_path), **({"tls": "implicit"} if self._is_implicit else {})}
        enabled = [
            *("listen", "run_as_launching_user", "anonymous_enable", "write_enable", "anon_upload_enable"),
            *("anon_mkdir_write_enable", "anon_other_write_enable", "ssl_enable", "allow_anon_ssl"),
            *("force_anon_data_ssl", "force_anon_logins_ssl", "require_ssl_reuse"),
            *["implicit_ssl"] * self._is_implicit,
        ]
        settings = dict.fromkeys(enabled, "YES") | {
            "listen_address": HOST,
            "listen_port": self.port,
            "anon_root": self.directory,
            "anon_umask": "022",
            "rsa_cert_file": certificate_path,
            "rsa_private_key_file": self._write_private_file("key.pem", key),
        }
        config = "".join(f"{name}={value}\n" for name, value in settings.items())
        return [programs.find_program("vsftpd"), self._write_private_file("vsftpd.conf", config.encode())], {}

    def _get_remote_path(self, directory):
        return str(directory)


class SftpServer(FileServer):
    """OpenSSH, restricted to SFTP, with a key login for the user who runs the tests."""

    scheme = "sftp"
    passphrase = "key-passphrase"

    def __init__(self, *, denied_requests=""):
        self._denied_requests = denied_requests
        super().__init__()

    def prepare(self):
        if os.geteuid() == 0:  # sshd then needs the directory that its system service would create
            os.makedirs("/run/sshd", 0o755, exist_ok=True)
        private_key, public_key = _create_ssh_key(self.passphrase)
        known_hosts = f"[{HOST}]:{self.port} ".encode() + self.replace_host_key()
        self.options = {
            "username": pwd.getpwuid(os.geteuid()).pw_name,
            "private_key": str(self._write_private_file("client_key", private_key)),
            "passphrase": self.passphrase,
            "known_hosts": str(self._write_private_file("known_hosts", known_hosts)),
        }
        command = "internal-sftp" + (f" -P {self._denied_requests}" if self._denied_requests else "")
        settings = {
            "ListenAddress": f"{HOST}:{self.port}",
            "HostKey": self.directory / "host_key",
            "AuthorizedKeysFile": self._write_private_file("authorized_keys", public_key),
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "DisableForwarding": "yes",
            "Subsystem": f"sftp {command}",
            "ForceCommand": command,
        }
        config = "".join(f"{name} {value}\n" for name, value in settings.items())
        return [
            programs.find_program("sshd"),
            "-D",
            "-e",
            "-f",
            self._write_private_file("sshd_config", config.encode()),
        ], {}

    def replace_host_key(self):
        """Return the new public key. It takes effect at the next start."""
        private_key, public_key = _create_ssh_key()
        self._write_private_file("host_key", private_key)
        return public_key

    def _get_remote_path(self, directory):
        return str(directory)


def _create_ssh_key(passphrase=None):
    key = ed25519.Ed25519PrivateKey.generate()
    encryption = serialization.NoEncryption()
    if passphrase:
        encryption = PrivateFormat.OpenSSH.encryption_builder().kdf_rounds(1).build(passphrase.encode())
    public_key = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n"
    return key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, encryption), public_key


def _create_certificate():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private_key = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(Encoding.PEM), private_key
