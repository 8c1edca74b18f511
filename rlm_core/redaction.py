"""Takes secrets out of text before it is stored, logged or shown to a model.

Every pattern starts with a literal and has bounded repeats, so time stays linear in the text.
"""

import re
from collections.abc import Callable
from typing import Any

_KEY_FORMATS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"AIza[\w-]{35}",
    r"(?:gh[pousr]|github_pat)_\w{30,255}",
    r"pypi-AgE[\w-]{50,500}",
    r"glpat-[\w-]{20,255}",
    r"xox[abeprs]-[\w-]{10,255}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,255}",
    r"sk-(?=[\w-]{0,255}\d)(?=[\w-]{0,255}[A-Za-z0-9]{16})[\w-]{20,255}",
    r"(?:npm|hf|whsec)_[A-Za-z0-9]{30,255}",
    r"rlm_(?=[\w-]{0,255}\d)(?=[\w-]{0,255}[A-Za-z0-9]{16})[\w-]{32,255}",
    r"hooks\.slack\.com/services/[\w/]{20,255}",
)
_SECRET_NAMES = (
    r"pass(?:word|wd|phrase)|secret|token|(?:api|access|account|secret|private)[_-]?key|(?-i:_PASS|_PWD)"
)
# Every secret but a private key lies on one line, and that line holds one of these in some letter case.
_HINTS = b"""passw passph _pass pwd secret token :// bearer basic eyj akia asia aiza ghp_ gho_ ghu_ ghs_
    ghr_ _pat_ glpat- xox k_live k_test sk- npm_ hf_ rlm_ slack.com whsec_ pypi- curl""".split()
# Or a name that ends in "key". Alone, the word is nearly always about a dictionary.
_KEY_TO_LINE_END = re.compile(rb"key(?<=[\w-]key).*")
# A key that was cut off ends where its base64 does.
_PRIVATE_KEY = re.compile(
    r"(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){0,16000}+-----END [A-Z ]{0,50}-----"
    r"|(?:(?:\s|\\n){1,8}[A-Za-z0-9+/=]{16,})*))"
)
_NOT_A_VALUE = re.compile(
    r"\$[{(]|\$[A-Za-z_]+\W*$|\$[A-Z_\d]+\W*$|%\(?\w+[%)]|%s"
    r"|\{.*\}|\{\{|<[\w -]+>?\W*$|\[REDACTED\]|[*.…]+\W*$"
    r"|(?i:none|null|nil|true|false|str|string|x+)\W*$"
)
_VARIABLE = re.compile(rf"(?:\w*_)?(?:{_SECRET_NAMES})\W*", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z_][\w.:]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+\W*$")
# Letters and digits take turns in it more often than in any name.
_RANDOM = re.compile(r"(?=.{16})(?:\D*+\d++[A-Za-z]){3}")


def _is_assigned_secret(match: re.Match[str]) -> bool:
    value, quoted = match["secret"], bool(match["quote"])
    if _NOT_A_VALUE.match(value) or (not quoted and _CODE.match(value)):
        return False
    if match["sign"] == "=" or (quoted and " " not in value) or (quoted and "=" in match["sign"]):
        # In password=password, a variable is being passed on.
        return len(value) >= 3 and (quoted or not _VARIABLE.fullmatch(value))
    # After "password: " comes prose as often as a password.
    return (
        len(value) >= 6
        and " " not in value
        and bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    )


def _is_nearby_secret(match: re.Match[str]) -> bool:
    """The name is weaker evidence here than in an assignment, so the value must look the part."""
    value = match["secret"]
    if _RANDOM.match(value):
        return bool(re.search(r"[A-Za-z\d]{12}", value))
    is_password = match["name"].lower() == "password" and not match["suffix"] and "," not in match["sign"]
    return is_password and bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^/]{8,}", value))


def _is_a_value(match: re.Match[str]) -> bool:
    return not _NOT_A_VALUE.match(match["secret"].rpartition(":")[2])


_Rule = tuple[str, re.Pattern[str], Callable[[re.Match[str]], bool]]
_RULES: list[_Rule] = [
    (kind, re.compile(pattern), applies)
    for kind, pattern, applies in (
        ("private key", _PRIVATE_KEY.pattern, bool),
        ("JWT", r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)", bool),
        ("API key", rf"\b(?P<secret>{'|'.join(_KEY_FORMATS)})", bool),
        ("URL credentials", r"://(?P<secret>[^\s/:@\[]{0,200}:[^\s/]{1,300}|[\w-]{20,200})@", _is_a_value),
        (
            "URL credentials",
            r"curl [^\n]{0,300}?(?<= )(?:-u|--user) [\"']?[^\s:]{1,200}+:(?P<secret>[^\s\"'`]{3,300})",
            _is_a_value,
        ),
        (
            "authorization header",
            r"(?:\b(?:Bearer|Basic)|: (?:bearer|Token)) (?P<secret>(?=\S{0,255}[\d=])[\w.~+/=-]{16,})",
            bool,
        ),
        (
            "password or token",
            # As source code has them: declared with a type, set in a map, in a macro or in an XML element.
            rf"""(?:(?i:{_SECRET_NAMES})"""
            r"""(?:(?:["']\]|:?[ ][&\w.|' ]{0,30}(?i:str|string|none))[ ]?=[ ]?["']|>)"""
            rf"""|\#define[ ]\w{{0,60}}(?i:{_SECRET_NAMES})[ \t]{{1,40}}")"""
            r"""(?P<secret>(?<=>)[^\s<]{3,500}+(?=</)|(?<!>)[^\n"']{3,500}+(?=["']))""",
            lambda match: not _NOT_A_VALUE.match(match["secret"]),
        ),
        (
            "password or token",
            rf"""(?i:{_SECRET_NAMES})["']?(?P<sign>[ \t]{{0,8}}(?::=|=>|=|:)[ \t]{{0,8}})(?![=:])"""
            r"""(?P<quote>["'])?"""
            r"""(?P<secret>(?(quote)(?:(?!(?P=quote))[^\n]){1,500}|[^\s"'`,;]{1,500}))""",
            _is_assigned_secret,
        ),
        (
            "password or token",
            # In Markdown or escaped JSON, under a longer name, as a default, or after a command's option.
            rf"(?P<name>(?i:{_SECRET_NAMES}|(?:encryption|signing|master)[_-]?key|pwd))"
            r"(?P<suffix>_(?!(?i:id|hash|sha|name))[A-Za-z_]{1,30}+)?"
            r"""(?P<sign>[*`"'\\]{0,3}[ \t]{0,8}[=:][ \t*]{0,8}|["'],[ ]?(?=["'])"""
            r"|(?:(?<=--password)|(?<=--token)|(?<=_KEY))[ ])"
            r"""(?:[br]?["'`\\]{1,3})?(?P<secret>[\w+/!@#-][\w+/=!@#-]{7,500}+)(?![(\[]|[.:]\S)""",
            _is_nearby_secret,
        ),
    )
]


class Redactor:
    """Call it on each text of one write. `kinds` is then what to tell the writer."""

    def __init__(self, kinds: list[str] | None = None) -> None:
        self.kinds = [] if kinds is None else kinds

    def __call__(self, text: str) -> str:
        for rule in _RULES:
            text = self._apply(rule, text)
        return text

    def within(self, value: Any) -> Any:
        """The same for every string in a JSON value."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def _apply(self, rule: _Rule, text: str) -> str:
        kind, pattern, applies = rule

        def replace(match: re.Match[str]) -> str:
            if not applies(match):
                return match[0]
            if kind not in self.kinds:
                self.kinds.append(kind)
            start, end = match.span("secret")
            return f"{text[match.start() : start]}[REDACTED]{text[end : match.end()]}"

        return pattern.sub(replace, text)


def redact(text: str) -> str:
    return Redactor()(text)


def redact_source(text: str) -> str:
    """Like `redact`, but lines keep their numbers, and a long text takes a fraction of the time."""
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda key: "[REDACTED]" + "\n" * key[0].count("\n"), text)
    spans = _lines_with_hints(text)
    suspects = "\n".join(text[start:end] for start, end in spans)
    if (clean := redact(suspects)) == suspects:
        return text
    pieces, position = [], 0
    for (start, end), line in zip(spans, clean.split("\n"), strict=True):
        pieces += [text[position:start], line]
        position = end
    return "".join([*pieces, text[position:]])


def _lines_with_hints(text: str) -> list[tuple[int, int]]:
    # One byte for each character, so that places in it are places in the text.
    lowered = text.encode("ascii", "replace").lower() + b"\n"
    spans = set()
    for hint in _HINTS:
        end = 0
        while (found := lowered.find(hint, end)) >= 0:
            end = lowered.find(b"\n", found)
            spans.add((lowered.rfind(b"\n", 0, found) + 1, end))
    for key in _KEY_TO_LINE_END.finditer(lowered):
        spans.add((lowered.rfind(b"\n", 0, key.start()) + 1, key.end()))
    return sorted(spans)
