"""Python package indexes and `find-links` places, reached as the user's pip would reach them.

unearth's PackageFinder is not used: it takes an index that is down for an empty one.
"""

import os
import re
import shutil
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from unearth import Link, PackageFinder
from unearth.auth import get_keyring_auth
from unearth.collector import IndexPage, parse_html_page, parse_json_response

from harness.errors import NoVerdict
from harness.progress import Progress
from harness.redaction import without_credentials
from harness.release.sources.http import TIMEOUTS, Client, NotFound, basic_login, is_secure
from harness.release.sources.pip_settings import PipSettings

_JSON = "application/vnd.pypi.simple.v1+json"
_PAGE_HEADERS = {"Accept": f"{_JSON}, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01"}
_LOGIN_HINT = "Check pip's index, and its login."


class Index(Client):
    def __init__(self, settings: PipSettings, progress: Progress) -> None:
        super().__init__(progress, _LOGIN_HINT)
        self._settings = settings
        indexes = [settings.index_url or PackageFinder().sources[0]["url"], *settings.extra_index_url]
        self._indexes = [] if settings.no_index else [_link_to(place) for place in indexes]
        self._find_links = [_link_to(place) for place in settings.find_links]

    def wheels_of(self, project: str) -> tuple[dict[str, Link], list[NoVerdict]]:
        """All that the project's pages link to, by name, and what kept any page from being read."""
        pages = []
        for index in self._indexes:
            page = f"{index.url.rstrip('/')}/{project}/"
            pages.append(Link(f"{page}index.html" if index.is_file else page))
        wheels: list[Link] = []
        failures = []
        for place in [*self._find_links, *pages]:
            try:
                wheels += self._wheels_at(place)
            except (NotFound, FileNotFoundError):
                continue
            except NoVerdict as error:
                failures.append(error)
        # Of two files with one name, pip takes the later index's, unless that one is yanked.
        wheels.sort(key=lambda link: not link.is_yanked)
        # unearth's own name for a file stops at an @, which the path of an Azure feed may hold.
        return {re.split(r"[/\\]", unquote(link.parsed.path))[-1]: link for link in wheels}, failures

    def save(self, wheel: Link, name: str, folder: Path) -> Path:
        if wheel.is_file:
            return shutil.copyfile(wheel.file_path, folder / name)
        return self.download(wheel.url_without_fragment, {}, name, folder)

    def _wheels_at(self, place: Link) -> Iterator[Link]:
        if not (place.is_file or is_secure(place.url) or self._is_trusted(place)):
            self._progress.note(f"{without_credentials(place.url)} is ignored: it is not https, nor trusted")
        elif place.is_file and place.file_path.is_dir():
            for path in sorted(place.file_path.iterdir()):
                if path.suffix in (".whl", ".html", ".htm"):
                    yield from self._wheels_at(Link.from_path(path))
        else:
            yield from [place] if place.parsed.path.endswith(".whl") else self._links_on(place)

    def _links_on(self, page: Link) -> list[Link]:
        if page.is_file:
            url, body, content_type = page.url, page.file_path.read_bytes(), "text/html"
        else:
            response, body = self.read(page.url, _PAGE_HEADERS)
            url, content_type = response.url, response.headers.get("content-type", "")
        try:
            if content_type.lower().startswith(_JSON):
                return list(parse_json_response(IndexPage(Link(url), body, None, content_type)))
            # The attribute needs no value, and unearth sees it only with one.
            html = body.decode("utf-8", "replace").replace("data-yanked>", "data-yanked >")
            html = html.replace("data-yanked ", 'data-yanked="" ')
            return list(parse_html_page(IndexPage(Link(url), html.encode(), None, content_type)))
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            message = f"{without_credentials(page.url)} does not answer as a package index does"
            raise NoVerdict(message, "Check pip's index and the proxy.") from error

    def _is_trusted(self, link: Link) -> bool:
        """A trusted host without a port is trusted on any."""
        for host in self._settings.trusted_host:
            trusted = _link_to(f"https://{host}").parsed
            if trusted.hostname == link.parsed.hostname and trusted.port in (None, link.parsed.port):
                return True
        return False

    def _options_for(self, session: requests.Session, url: str) -> dict[str, Any]:
        """Like pip, it takes a file over plain http if an index links to one."""
        settings = self._settings
        session.trust_env = not settings.no_proxy_env
        session.mount("https://", _WithSystemCertificates())
        options: dict[str, Any] = {"timeout": tuple(max(limit, settings.timeout) for limit in TIMEOUTS)}
        if self._is_trusted(Link(url)):
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
            options["verify"] = False
        elif settings.cert:
            options["verify"] = _local_path(settings.cert)
        if settings.client_cert:
            options["cert"] = _local_path(settings.client_cert)
        if settings.proxy:
            proxy = settings.proxy if "://" in settings.proxy else f"http://{settings.proxy}"
            options["proxies"] = dict.fromkeys(("http", "https"), _link_to(proxy).url)
        return options

    def _authorization_for(self, url: str) -> str | None:
        """The login in the address, or else in the nearest of pip's on that host, netrc or the keyring."""
        link = Link(url)
        places = [place for place in (*self._indexes, *self._find_links) if _host(place) == _host(link)]
        if not is_secure(url):  # an https index may lead here, and its login must not follow
            places = [place for place in places if place.parsed.scheme == "http"]
        places.sort(key=lambda place: len(os.path.commonprefix([place.parsed.path, link.parsed.path])))  # noqa: RUF071
        logins = [place.split_auth()[0] for place in (link, *reversed(places))]
        user, password = next(filter(None, logins), (None, None))
        if password is not None:
            return _as_pip_sends(user, password)
        login = requests.utils.get_netrc_auth(url) if places or is_secure(url) else None
        if not login and places and self._settings.keyring_provider in ("import", "subprocess"):
            login = get_keyring_auth(places[-1].split_auth()[1], user) or get_keyring_auth(_host(link), user)
        if login:
            return _as_pip_sends(*login)
        return _as_pip_sends(user, "") if user else None  # a token in the user's place


class _WithSystemCertificates(HTTPAdapter):
    """pip trusts those of the operating system too, and requests only its own."""

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify:
            pool["ssl_context"] = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return host, pool


def _as_pip_sends(user: str | None, password: str) -> str:
    return basic_login(f"{user}:{password}".encode("latin-1", "replace"))


def _host(link: Link) -> str:
    return link.parsed.netloc.rpartition("@")[2].lower()


def _local_path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111 - never raise


def _link_to(place: str) -> Link:
    if "://" not in place and not place.startswith("file:"):
        return Link.from_path(_local_path(place))
    link = Link(place)
    try:
        _ = link.parsed.port
    except ValueError:  # whose message may quote a part of the password
        hint = "Percent-encode any / # ? or @ in its login."
        raise NoVerdict(f"{without_credentials(place)} in pip's settings is no valid URL", hint) from None
    return link
