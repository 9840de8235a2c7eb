"""Packs programs as archives, wheels and npm tarballs, and serves them as PyPI and npm do, on loopback."""

import base64
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def zip_of(files, mode=0o755):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            archive.writestr(entry, data)
    return packed.getvalue()


def tar_of(files, mode=0o755, compression="gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), mode
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def wheel(name, version, platform, commands, requires=()):
    """{its name: its bytes}. `commands` are the programs that it installs, by name."""
    info, tag = f"{name}-{version}.dist-info", f"py3-none-{platform}"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    files = {f"{name}-{version}.data/scripts/{command}": data for command, data in commands.items()}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files[f"{info}/RECORD"] = ""
    return {f"{name}-{version}-{tag}.whl": zip_of(files)}


def tarball(manifest, files):
    """{its name: its bytes}, as from `npm pack`."""
    files = {"package.json": json.dumps(manifest).encode(), **files}
    name = f"{manifest['name'].lstrip('@').replace('/', '-')}-{manifest['version']}.tgz"
    return {name: tar_of({f"package/{path}": data for path, data in files.items()})}


class Registry(ThreadingHTTPServer):
    """An index for pip and a registry for npm. `variables` point both at it, and at nothing else."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def variables(self, npm_cache):
        return {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{self.url}/simple",
            "PIP_EXTRA_INDEX_URL": "",
            "PIP_FIND_LINKS": "",
            "PIP_NO_CACHE_DIR": "1",
            "NPM_CONFIG_REGISTRY": self.url,
            "npm_config_registry": self.url,
            "npm_config_userconfig": os.devnull,
            "npm_config_cache": str(npm_cache),
            "npm_config_fetch_retries": "0",
            "no_proxy": "127.0.0.1",
        }

    def add_wheels(self, wheels):
        for name, data in wheels.items():
            self.pages[f"/files/{name}"] = data
            link = f'<a href="/files/{name}#sha256={hashlib.sha256(data).hexdigest()}">{name}</a>\n'
            index = f"/simple/{name.partition('-')[0]}/"
            self.pages[index] = self.pages.get(index, b"<!DOCTYPE html>\n") + link.encode()

    def add_npm(self, manifest, files):
        """The version becomes the latest."""
        ((file, data),) = tarball(manifest, files).items()
        name, version = manifest["name"], manifest["version"]
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
        versions = json.loads(self.pages.get(f"/{name}", "{}")).get("versions", {})
        versions[version] = manifest | {
            "dist": {"tarball": f"{self.url}/files/{file}", "integrity": integrity}
        }
        document = {"name": name, "versions": versions, "dist-tags": {"latest": version}}
        self.pages |= {f"/files/{file}": data, f"/{name}": json.dumps(document).encode()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if (body := self.server.pages.get(path)) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
        return None

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass
