"""Finds the fragments that a Markdown file's links lead to."""

import re
from urllib.parse import unquote

_FRAGMENT = re.compile(
    r"""(?:\]\(\s*<?|\]:\s*<?|href=["'])[^\s#()"'<>]{0,500}+#([^\s)"'>]{1,300})"""
)


def linked_fragments(markdown: str) -> set[str]:
    return {unquote(fragment).lower() for fragment in _FRAGMENT.findall(markdown)}
