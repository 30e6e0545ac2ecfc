"""Where the schema registry is, and how to log in to it. No message here quotes a URL, which may hold a password."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fifg_stream.errors import InputError

if TYPE_CHECKING:
    from ssl import SSLContext

NO_REGISTRY = "none"  # in place of a URL, this asks for framed records to be rejected, however many there are

_HOST = r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])(?::(?P<port>\d{1,5}))?"
_URL = re.compile(rf"(?P<scheme>https?)://(?:(?P<login>[^/?#]*)@)?(?P<rest>{_HOST}(?:/[\w/.~%:+=-]*)?)", re.ASCII)


@dataclass(frozen=True)
class RegistrySettings:
    """A registry's address and credentials. A --client-config file may give any of them."""

    url: str | None = field(default=None, repr=False)
    user_info: str | None = field(default=None, repr=False)  # USER:PASSWORD, for HTTP basic authentication
    tls: SSLContext | None = None

    def at(self, url: str) -> RegistrySettings:
        """Return the settings for the registry at a URL. Credentials in the URL are moved to `user_info`."""
        match = _URL.fullmatch(url)
        if not match or int(match["port"] or 0) > 65_535:
            raise InputError(
                "--schema-registry takes one URL, such as http://localhost:8081. Put credentials in --client-config"
            )
        if self.tls and match["scheme"] != "https":  # otherwise a wrong scheme would silently turn a protection off
            raise InputError("--client-config has schema.registry.ssl settings, so --schema-registry needs https://")
        user_info = unquote(match["login"]) if match["login"] else self.user_info
        return replace(self, url=f"{match['scheme']}://{match['rest'].rstrip('/')}", user_info=user_info)
