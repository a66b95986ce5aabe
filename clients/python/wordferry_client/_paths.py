"""Where each of the protocol's methods is, over HTTP."""

import re


def route(method: str) -> tuple[str, str]:
    """The verb and the path."""
    if method.startswith("List"):
        return "GET", "/v1/" + method.removeprefix("List").lower()
    return "POST", "/v1/" + re.sub(r"(?<=.)(?=[A-Z])", "-", method).lower()
