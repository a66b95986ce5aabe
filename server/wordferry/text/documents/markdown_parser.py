"""markdown-it, set up so that its inline tokens have offsets and no input makes it slow."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import File

Env = dict[str, Any]  # the references and the footnotes

_MOST_BLOCKS, _MOST_SIGNS = 150_000, 10_000  # in a file, and in one block
_LONGEST_FORMULA = 200  # lines
_SIGNS = "<&*_[`~$\\"
_FOOTNOTE = re.compile(r"\[\^[^\s\]]{1,200}+\]")
_CLOSERS = {"<!--": "-->", "<?": "?>", "<![": "]]>", "<!": ">"}


def read_blocks(file: File, text: str) -> tuple[list[Token], Env]:
    """The content of each block is left unparsed."""
    env: Env = {"file": file}
    tokens = _parser().parse(text, env)
    for token in tokens:
        if token.type == "inline" and token.map and len(token.content) > _MOST_SIGNS:
            signs, line = sum(map(token.content.count, _SIGNS)), token.map[0] + 1
            file.check_limit(signs, _MOST_SIGNS, f"signs of markup in the block at line {line:,}")
    return tokens, env


def read_inline(text: str, env: Env) -> list[Token]:
    """A token's `meta` has its "span", and that of a link its "words"."""
    tokens: list[Token] = []
    return _parser().inline.parse(text, _parser(), env, tokens)


@cache
def _parser() -> MarkdownIt:
    made = MarkdownIt("commonmark", {"inline_definitions": True}).enable(["table", "strikethrough"])
    made.use(front_matter_plugin).use(footnote_plugin, inline=False, move_to_end=False)
    made.use(dollarmath_plugin, allow_space=False, allow_digits=False)
    made.core.ruler.enableOnly(["normalize", "block"])
    block, inline = made.block.ruler, made.inline.ruler
    block.before(block.get_all_rules()[0], "limit", _limit)
    for name, rule in zip(inline.get_active_rules(), inline.getRules(""), strict=True):
        inline.at(name, partial(_noting, name, rule))
    math = block.getRules("")[block.get_active_rules().index("math_block")]
    block.at("math_block", partial(_nearby, math))
    return made


def _limit(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """A table's short rows are filled up, so a few bytes can give many cells."""
    checkpoint()
    state.env["file"].check_limit(len(state.tokens) // 3, _MOST_BLOCKS, "blocks and cells")
    return False


def _nearby(
    rule: Callable[..., bool], state: StateBlock, first: int, last: int, silent: bool
) -> bool:
    """Each $$ that is never closed would be followed to the file's end."""
    return rule(state, first, min(last, first + _LONGEST_FORMULA), silent)


def _noting(
    name: str, rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool
) -> bool:
    start, before, pending = state.pos, len(state.tokens), bool(state.pending)
    if not (_may_match(name, state) and rule(state, silent)):
        return False
    checkpoint()
    new = [] if silent else state.tokens[before:]
    if pending and len(new) > 1 and new[0].type == "text" and "span" not in new[0].meta:
        new = new[1:]
    if name in ("emphasis", "strikethrough"):  # a token for each sign, which may yet turn out text
        for token in new:
            token.meta["span"] = (start, start := start + len(token.content))
    elif name in ("link", "image") and new:
        opening = start + (name == "image")
        middle = state.md.helpers.parseLinkLabel(state, opening, False)
        new[0].meta["span"], new[-1].meta["words"] = (start, opening + 1), (opening + 1, middle)
        new[-1].meta["span"] = (start if name == "image" else middle, state.pos)
    elif new:
        new[0].meta["span"] = (start, state.pos)
    return True


def _may_match(name: str, state: StateInline) -> bool:
    """These rules would read to the paragraph's end, for each opening that is never closed."""
    if name == "footnote_ref":
        return bool(_FOOTNOTE.match(state.src, state.pos))
    if name == "html_inline":
        for opening, closer in _CLOSERS.items():
            if state.src.startswith(opening, state.pos):
                return state.src.find(closer, state.pos) >= 0
    return True
