"""Calls the HTTP front as curl would, with no client in between."""

import socket
from urllib.parse import urlsplit

import requests


class Site(requests.Session):
    def __init__(self, url, key=""):
        super().__init__()
        self.url, self.trust_env = url, False
        self.headers.update({"Authorization": f"Bearer {key}"} if key else {})

    def request(self, method, path, **arguments):
        url = path if "://" in path else self.url + path
        return super().request(method, url, timeout=120, **arguments)

    def answer(self, path, **fields):
        response = self.post(path, json=fields)
        assert response.ok, response.text
        return response.json()

    def connect(self):
        parts = urlsplit(self.url)
        return socket.create_connection((parts.hostname, parts.port), timeout=60)


def raw_post(path, body, length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
    return f"{head}\r\n\r\n{body}".encode()
