"""Connecting to the engine that the docker command would use, and to no other."""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.auth import AuthConfig
from docker.context import ContextAPI
from docker.credentials.errors import StoreError
from docker.errors import DockerException
from docker.tls import TLSConfig
from docker.transport.unixconn import UnixHTTPAdapter
from docker.utils import kwargs_from_env
from requests import RequestException

from bumpbench.images.errors import EngineError

from .ssh import Tunnel

DEFAULT_HOST = "unix:///var/run/docker.sock"
TIMEOUT_SECONDS = 3600


class RemoteEngineError(EngineError):
    """The user chose an engine elsewhere, so measuring on this machine would answer another question."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    tls: TLSConfig | None = None


class Credentials(AuthConfig):
    """A credential helper that is missing or locked gives no login. Most images need none."""

    def _get_store_instance(self, name: str) -> Any:
        with warnings.catch_warnings(action="ignore"):
            return super()._get_store_instance(name)  # type: ignore[misc]

    def resolve_authconfig(self, registry: str | None = None) -> Any:
        try:
            return super().resolve_authconfig(registry)
        except (DockerException, StoreError, OSError):
            return AuthConfig({"auths": self.auths}).resolve_authconfig(registry)

    def get_all_credentials(self) -> Any:
        registries = [*self.auths, *self.cred_helpers]
        if self.creds_store:
            with suppress(StoreError, OSError):
                registries += self._get_store_instance(self.creds_store).list()
        logins = {registry: self.resolve_authconfig(registry) for registry in registries}
        return {registry: login for registry, login in logins.items() if login}


class OnePool(UnixHTTPAdapter):
    """The SDK opens new connections for every URL, and through a tunnel each would be a new login."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection("http+docker://localhost", proxies)


class Client(docker.DockerClient):
    def __init__(self, endpoint: Endpoint, tunnel: Tunnel | None) -> None:
        self.tunnel, self.host = tunnel, endpoint.host
        address = tunnel.address if tunnel else endpoint.host
        # The SDK asks for the version before its session can be told to ignore REQUESTS_CA_BUNDLE and proxies.
        super().__init__(address, "1.41", timeout=30 if tunnel else 10, tls=endpoint.tls or False, max_pool_size=64)
        self.api.trust_env = False
        if tunnel:
            self.api.mount("http+docker://", OnePool(f"http+{address}", TIMEOUT_SECONDS, max_pool_size=64))
        try:
            self.api._version = self.api.version(api_version=False)["ApiVersion"]  # type: ignore[attr-defined]
        except BaseException:
            self.api.close()
            raise
        self.api.timeout = TIMEOUT_SECONDS
        self.api._auth_configs = Credentials(self.api._auth_configs)  # type: ignore[attr-defined]

    def close(self) -> None:
        super().close()
        if self.tunnel:
            self.tunnel.close()


def chosen_endpoint() -> Endpoint:
    """DOCKER_HOST, or else DOCKER_CONTEXT, or else the context of `docker context use`."""
    if os.environ.get("DOCKER_HOST"):
        given = kwargs_from_env()
        return Endpoint(given["base_url"], given.get("tls"))
    name = os.environ.get("DOCKER_CONTEXT")
    context = ContextAPI.get_context(name)
    if context is None:
        which = f"'{name}' of DOCKER_CONTEXT" if name else "that Docker's config.json names"
        raise RemoteEngineError(f"the Docker context {which} does not exist")
    if context.name == "default":
        return Endpoint(DEFAULT_HOST)
    # The SDK ignores a context's certificates unless it has all three.
    files = {path.stem: str(path) for path in Path(context.tls_path or "", "docker").glob("*.pem")}
    unchecked = context.endpoints["docker"].get("SkipTLSVerify")
    pair = (files["cert"], files["key"]) if {"cert", "key"} <= files.keys() else None
    tls = TLSConfig(pair, files.get("ca"), verify=not unchecked) if files or unchecked else None
    return Endpoint(str(context.Host), tls)


def _first_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)


def connect() -> docker.DockerClient:
    try:
        endpoint = chosen_endpoint()
        tunnel = Tunnel(endpoint.host) if endpoint.host.startswith("ssh://") else None
    except (DockerException, EngineError) as error:
        raise RemoteEngineError(str(error).rstrip(".")) from None
    try:
        return Client(endpoint, tunnel)
    except (DockerException, RequestException, OSError) as error:
        if endpoint.host.startswith("unix://"):
            cause = "permission denied" if "Permission" in str(error) else "no Docker engine answers"
            raise EngineError(f"{cause} at {endpoint.host}") from None
        cause = _first_cause(error)
        if tunnel:
            cause = tunnel.complaint() or cause
            tunnel.close()
        raise RemoteEngineError(
            f"the Docker engine at {endpoint.host} cannot be reached: {cause.rstrip('.')}"
        ) from None


def is_local(client: docker.DockerClient) -> bool:
    return client.api.base_url == "http+docker://localhost" and not vars(client).get("tunnel")


def is_podman(client: docker.DockerClient) -> bool:
    return any("Podman" in part.get("Name", "") for part in client.version().get("Components") or ())
