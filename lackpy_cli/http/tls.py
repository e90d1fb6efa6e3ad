"""Which servers are trusted, and which certificate a client shows."""

import ssl
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, NoReturn

import certifi
import httpx

from lackpy_cli.call.environment import current_environment
from lackpy_cli.call.templates import fill
from lackpy_cli.errors import ToolError, explain


class Tls(NamedTuple):
    """The `tls` setting: PEM files."""

    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    @classmethod
    def of(cls, setting: Mapping[str, str] | None, folder: Path) -> "Tls":
        """An empty value names no file, so that `${CA_FILE:-}` can differ between profiles."""
        texts = fill(setting or {}).items()
        return cls(**{name: folder / Path(text).expanduser() for name, text in texts if text})

    @property
    def files(self) -> list[Path]:
        return [path for path in self if path]

    def anonymous(self) -> "Tls":
        """For another origin: a client certificate is a credential."""
        return Tls(self.ca)

    def revision(self) -> tuple[int, ...]:
        """Changes when a file does, as when a short-lived certificate is renewed."""
        try:
            return tuple(path.stat().st_mtime_ns for path in self.files)
        except OSError as error:
            raise ToolError(f"a file under `tls` cannot be read: {explain(error)}") from error

    def context(self) -> ssl.SSLContext:
        self.revision()  # Names a missing file, which ssl's own error does not.
        context = _trusting_the_system()
        if self.ca:
            try:
                context.load_verify_locations(self.ca)
            except OSError as error:
                message = f"{self.ca} holds no certificate: {explain(error)}"
                raise ToolError(message, hint="`tls.ca` takes a PEM file") from error
        if self.cert:
            try:
                context.load_cert_chain(self.cert, self.key, _refuse_passphrase)
            except OSError as error:
                raise ToolError(
                    f"the client certificate {self.cert} cannot be used: {explain(error)}",
                    hint="`tls.cert` takes a PEM certificate, and `tls.key` its own private key",
                ) from error
        return context

    def hint(self, error: BaseException) -> str:
        """The way out of a failed HTTPS connection, where this setting may be one."""
        causes = list(_causes(error))
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
            return "if a private CA signed it, name that CA's PEM file as `tls: {ca: FILE}`"
        # Since TLS 1.3 a server that misses a client certificate may just hang up.
        hanging_up = (
            ssl.SSLError,
            ConnectionResetError,
            BrokenPipeError,
            httpx.RemoteProtocolError,
        )
        if not any(isinstance(cause, hanging_up) for cause in causes):
            return ""
        if self.cert:
            return "the server may not accept the certificate in `tls.cert`"
        return "if the server wants a client certificate, set `tls: {cert: FILE, key: FILE}`"


NO_TLS = Tls()


def _trusting_the_system() -> ssl.SSLContext:
    variables = current_environment().variables
    file, folder = variables.get("SSL_CERT_FILE") or None, variables.get("SSL_CERT_DIR") or None
    if not (file or folder or ssl.get_default_verify_paths().cafile):
        file = certifi.where()  # A slim container, or python.org's macOS build, has no store.
    try:
        return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        message = f"the trusted certificates in {file} cannot be read: {explain(error)}"
        raise ToolError(message, hint="check SSL_CERT_FILE") from error


def _refuse_passphrase() -> NoReturn:
    """Without this, OpenSSL would ask on the terminal, and a server would hang."""
    raise ToolError(
        "the private key under `tls` has a passphrase",
        hint="write a copy without one: openssl pkey -in KEY -out NEW_KEY",
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
