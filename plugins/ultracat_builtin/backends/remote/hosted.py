"""A back end for a vendor's API, or for any server that speaks it. It decides where the vendor's key may go."""

import os
import re
from collections.abc import Iterator
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_serializer, field_validator

from ultracat import Backend, UserError, without_url_keys
from ultracat_builtin.backends.remote.endpoint import http_url, key_in

_SECRET_NAME = re.compile("key|secret|password|credential|auth|(?:access|api|bearer|^).?token", re.IGNORECASE)


class Hosted(Backend):
    operational: ClassVar[frozenset[str]] = frozenset(
        {"api_key_env", "headers", "timeout", "requests_per_minute", "tokens_per_minute"}
    )
    # The vendor's own URL, the variable that names another, and the variables that may hold the key for both.
    home: ClassVar[str]
    url_variable: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]

    base_url: str
    api_key_env: str | None = Field(
        None, pattern=r"^[A-Za-z_]\w*$", description="The environment variable that holds the key."
    )
    extra_body: dict[str, Any] = Field(default_factory=dict, description="More fields for the request's body.")
    headers: dict[str, SecretStr] = Field(default_factory=dict, description="More headers; ${VAR} expands.")
    timeout: float = Field(600, gt=0, description="Seconds of silence in a streamed reply, or for a whole other one.")
    requests_per_minute: float | None = Field(None, gt=0, description="Pace requests to this rate.")
    tokens_per_minute: float | None = Field(None, gt=0, description="Pace tokens to this rate.")

    @field_validator("base_url")
    @classmethod
    def _http(cls, url: str) -> str:
        if (parts := http_url(url.strip())) is None:
            raise ValueError("must start with http:// or https://, as in http://localhost:8000/v1")
        path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        return parts._replace(path=path, fragment="").geturl()

    @field_validator("extra_body")
    @classmethod
    def _check_no_protocol_settings(cls, body: dict[str, Any]) -> dict[str, Any]:
        for name in ("max_tokens", "temperature", "top_p", "stop"):
            if body.get(name) is not None:
                raise ValueError(f"{name} belongs to the protocol. Give --set {name}=VALUE")
        return body

    @field_serializer("base_url")
    def _without_credentials(self, url: str) -> str:
        parts = urlsplit(url)
        return self.redact(parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl())

    @property
    def at_home(self) -> bool:
        return _origin(self.base_url) == _origin(self.home)

    def all_headers(self, key_header: str = "Authorization", key_format: str = "Bearer {}") -> dict[str, str]:
        """Returns the user's headers and the one with the key."""
        headers, key = self._headers(), self._key()
        if not key.isprintable():
            raise UserError("the API key holds a line break or another control character")
        if key and key_header.lower() not in map(str.lower, headers) and not urlsplit(self.base_url).password:
            headers[key_header] = key_format.format(key)
        elif not headers and self.at_home:
            raise UserError(f"set {self.key_variables[0]}, or name another server with --base-url")
        return headers

    def private_settings(self) -> Any:
        return [self.base_url, self._headers(), self.extra_body]

    def unsafe_options(self) -> set[str]:
        is_known = self.at_home or urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")
        is_plain = not (self.api_key_env or self.headers or self.extra_body)
        return set() if is_known and is_plain else {"base_url", "api_key_env", "headers", "extra_body"}

    def secrets(self) -> list[str]:
        values = [os.path.expandvars(value.get_secret_value()) for value in self.headers.values()]
        found = [os.environ.get(name, "").strip() for name in (*self.key_variables, self.api_key_env or "")]
        found += _secret_values(self.extra_body)
        return [*found, *values, *(value.rpartition(" ")[2] for value in values)]

    def redact(self, text: str) -> str:
        return super().redact(without_url_keys(text, self.base_url, self.name))

    def _key(self) -> str:
        if self.api_key_env:
            return key_in(self.api_key_env)
        own = os.environ.get(self.url_variable, "")
        path, own_path = (urlsplit(url).path.rstrip("/") + "/" for url in (self.base_url, own))
        # One gateway may front several providers, so the path counts too.
        is_own = bool(own) and _origin(self.base_url) == _origin(own) and path.startswith(own_path)
        keys = (os.environ.get(name, "").strip() for name in self.key_variables)
        return next(filter(None, keys), "") if is_own or self.at_home else ""

    def _headers(self) -> dict[str, str]:
        headers = {name: os.path.expandvars(value.get_secret_value()) for name, value in self.headers.items()}
        for name, value in headers.items():
            if "${" in value:
                raise UserError(f"header {name} names an environment variable that is not set")
            if not (name + value).isprintable():
                raise UserError(f"header {name!r} holds a line break or another control character")
        return headers


def _secret_values(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _secret_values(value)
        elif isinstance(value, str) and _SECRET_NAME.search(name):
            yield value


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
