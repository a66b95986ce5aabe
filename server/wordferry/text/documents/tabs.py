"""Tells the label of a tab that names a product from one that is prose."""

import re

_PRODUCTS = re.compile(
    r"Windows|Linux|Unix|Mac|Android|Ubuntu|Debian|Fedora|Arch|Alpine|Docker|Compose|Helm|Homebrew"
    r"|Chocolatey|Scoop|Nix|Conda|Poetry|Yarn|Bun|Deno|Node|Maven|Gradle|Cargo|Python|Go|Rust|Java"
    r"|Kotlin|Swift|Ruby|Dart|Scala|Elixir|Perl|Lua|Bash|Zsh|Fish|Shell|React|Vue|Angular|Svelte"
    r"|Solid|Astro|Flutter|Django|Flask|Rails|Spring|Express|Vite|Webpack|Markdown|Chrome|Firefox"
    r"|Safari|Edge|Azure|Git|Redis|Apache|Nginx|Flow"
)
_PLAIN_WORD = re.compile(r"[^\W\d_A-Za-z]++|[A-Z][^\W\d_A-Z]++")


def is_name(label: str) -> bool:
    """Most tabs are named for a product or a file, and "Rust" is no word there."""
    words = [word for word in re.split(r"[\s/(),]+", label) if word]
    is_phrase = any(word.isalpha() and word.islower() for word in words[1:])
    return not is_phrase and all(
        _PRODUCTS.fullmatch(word) or not _PLAIN_WORD.fullmatch(word) for word in words
    )
