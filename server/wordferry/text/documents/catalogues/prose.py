"""Tells the values of a catalogue that are for a program to read: icons, paths, ids and modes."""

import re

_CODE = re.compile(
    r"""(?: \.{0,2}/ | [~@]/ ) [\w./@#?=&%-]++
      | (?=.*[._-]) [a-z0-9_.-]++ (?: / [a-z0-9_.-]++ ){2,}+ /?
      | [\w./-]+ \. (?: png|jpe?g|svg|gif|webp|ico|css|js|json|html?|md|pdf|mp[34]|ttf|woff2? )
      | (?: mdi|fa[srb]?|i-[a-z]++|ic|icon|glyphicon|lucide|heroicons? ) [-:] [a-z0-9:-]{3,}+
        (?: \ (?:mdi|fa|bi)-[a-z0-9-]++ )*+
      | (?: fa[srb]?|bi|mdi ) (?: \ (?:mdi|fa|bi)-[a-z0-9-]++ )++
      | [a-z]{2,}+ (?: [A-Z][a-z0-9]++ )++
      | [a-z0-9]++ (?: _[a-z0-9]++ )++""",
    re.VERBOSE,
)
_IDENTIFIER = re.compile(r"[a-z0-9][a-z0-9_:./-]*+")
_WORDS = re.compile(r"[A-Z]?[a-z0-9]++|[A-Z]++(?![a-z])")
_NAMING = re.compile(r"(?:^| )(?:icon|id|slug|url|href|src|path|route|class|css)(?: name)?$")
_SETTING = re.compile(
    r"(?:^| )(?:round mode|date order(?: \d)?|dir|direction|locale|lang|layout|variant)$"
    r"|^icons? "
)
_BUNDLE_NAMES = ("CFBundleName", "CFBundleDisplayName")
_LONGEST = 200  # characters


def is_prose(key: str, value: str) -> bool:
    """A word in lower case is a name only under a key such as `icon`, and if it is not that key."""
    if len(value) > _LONGEST:
        return True
    if (key in _BUNDLE_NAMES and not re.search(r" [a-z]", value)) or _CODE.fullmatch(value):
        return False
    words = " ".join(_WORDS.findall(key)).lower()
    is_name = _IDENTIFIER.fullmatch(value) and value != words.rpartition(" ")[2]
    return not (is_name and (_NAMING.search(words) or _SETTING.search(words)))
