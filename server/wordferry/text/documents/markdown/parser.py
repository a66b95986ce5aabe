"""markdown-it, set up so that its inline tokens have offsets and no input makes it slow."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.ruler import RuleOptionsType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from wordferry.base.threads import checkpoint
from wordferry.text.documents.file import LINE_END, File
from wordferry.text.documents.markdown import block_rules
from wordferry.text.documents.markdown.inline_rules import extension

Env = dict[str, Any]  # the references and the footnotes

_MOST_BLOCKS, _MOST_SIGNS = 150_000, 10_000  # in a file, and in one block
_DEEPEST, _DEEPEST_INLINE = 150, 20
_LABEL = re.compile(r"\]\[([^\W\d][^\[\]\n]{1,200}+)\]")
_LONGEST_FORMULA = 200  # lines
_SIGNS = "<&*_[`~$\\{"
_FOOTNOTE = re.compile(r"\[\^[^\s\]]{1,200}+\]")
_CLOSERS = {"<!--": "-->", "<?": "?>", "<![": "]]>", "<!": ">"}


def read_blocks(file: File, text: str, is_mdx: bool) -> tuple[list[Token], Env]:
    """The content of each block is left unparsed. A label may be defined in another file."""
    text = LINE_END.sub("\n", text)
    env: Env = {"file": file, "mdx": is_mdx, "last_comment": text.rfind("-->")}
    env |= {"in_html": False, "in_list": False, "html_lines": set()}
    tokens = _parser(4 * _DEEPEST).parse(text, env)
    for label in _LABEL.findall(text):
        unknown = {"href": "", "title": ""}
        env.setdefault("references", {}).setdefault(normalizeReference(label), unknown)
    for token in tokens:
        if token.type == "inline" and token.map and len(token.content) > _MOST_SIGNS:
            signs, line = sum(map(token.content.count, _SIGNS)), token.map[0] + 1
            file.check_limit(signs, _MOST_SIGNS, f"signs of markup in the block at line {line:,}")
    return tokens, env


def read_inline(text: str, env: Env) -> list[Token]:
    """A token's `meta` has its "span", and that of a link its "words"."""
    tokens: list[Token] = []
    parser = _parser(_DEEPEST_INLINE)
    return parser.inline.parse(text, parser, env, tokens)


@cache
def _parser(nesting: int) -> MarkdownIt:
    made = MarkdownIt("commonmark", {"inline_definitions": True, "maxNesting": nesting})
    made.enable(["table", "strikethrough"])
    made.use(footnote_plugin, inline=False, move_to_end=False)
    made.use(dollarmath_plugin, allow_space=False, allow_digits=False)
    made.core.ruler.enableOnly(["normalize", "block"])
    block, inline = made.block.ruler, made.inline.ruler
    block.before(block.get_all_rules()[0], "limit", _limit)
    interrupts: RuleOptionsType = {"alt": ["paragraph", "reference", "blockquote"]}
    block.at("html_block", block_rules.tags, interrupts)
    for own in (block_rules.indenting, block_rules.definition, block_rules.directive):
        block.after("limit", own.__name__, own, interrupts)
    block.after("limit", "module", block_rules.module)
    inline.after("text", "extension", extension)
    for name, rule in zip(inline.get_active_rules(), inline.getRules(""), strict=True):
        inline.at(name, partial(_noting, name, rule))
    math = block.getRules("")[block.get_active_rules().index("math_block")]
    block.at("math_block", partial(_nearby, math))
    return made


def _limit(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """Runs before each block. A table's short rows are filled up, so it can have many cells."""
    checkpoint()
    env = state.env
    env["file"].check_limit(len(state.tokens) // 3, _MOST_BLOCKS, "blocks and cells")
    env["file"].check_limit(state.level // 2, _DEEPEST, "lists inside each other")
    # In MDX, and up to the blank line after a tag, indentation makes no code.
    env["in_html"] &= not (first and state.isEmpty(first - 1))
    env["html_lines"].update([first] * env["in_html"])
    # Nor in MkDocs, where four spaces continue a list however wide its marker is.
    if not state.level:
        follows = env["in_list"] or (state.tokens and state.tokens[-1].type.endswith("list_close"))
        env["in_list"] = bool(follows) and 4 <= state.sCount[first] < 8
    state._code_enabled = not (env["mdx"] or env["in_html"] or env["in_list"])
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
