"""`pyexpat`, which all of `xml` and `plistlib` parse with.

RustPython's own stops quietly at the first mistake and drops namespace declarations. This one is
strict and words its errors as Expat does. Of a DTD it reads what is in the document itself.
"""

import codecs
import re
from collections.abc import Buffer, Callable
from types import SimpleNamespace
from typing import IO, Any, NoReturn

EXPAT_VERSION, version_info = "expat_2.6.0", (2, 6, 0)
XML_PARAM_ENTITY_PARSING_NEVER, XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE = 0, 1

_ERRORS = {
    2: ("SYNTAX", "syntax error"),
    3: ("NO_ELEMENTS", "no element found"),
    4: ("INVALID_TOKEN", "not well-formed (invalid token)"),
    5: ("UNCLOSED_TOKEN", "unclosed token"),
    7: ("TAG_MISMATCH", "mismatched tag"),
    8: ("DUPLICATE_ATTRIBUTE", "duplicate attribute"),
    9: ("JUNK_AFTER_DOC_ELEMENT", "junk after document element"),
    11: ("UNDEFINED_ENTITY", "undefined entity"),
    12: ("RECURSIVE_ENTITY_REF", "recursive entity reference"),
    14: ("BAD_CHAR_REF", "reference to invalid character number"),
    17: ("MISPLACED_XML_PI", "XML or text declaration not at start of entity"),
    20: ("UNCLOSED_CDATA_SECTION", "unclosed CDATA section"),
    27: ("UNBOUND_PREFIX", "unbound prefix"),
}
errors = SimpleNamespace(
    messages={code: text for code, (_, text) in _ERRORS.items()},
    codes={text: code for code, (_, text) in _ERRORS.items()},
    **{f"XML_ERROR_{name}": text for name, text in _ERRORS.values()},
)
ErrorString = errors.messages.get
model = SimpleNamespace(XML_CTYPE_EMPTY=1, XML_CTYPE_ANY=2, XML_CTYPE_MIXED=3)
_CODES = {name: code for code, (name, _) in _ERRORS.items()}

_NAME = r"(?:[^\W\d]|:)[\w:.\-\u00b7\u0300-\u036f]*"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_ATTRIBUTES = rf"""(?:\s+{_NAME}\s*=\s*(?:"[^"<]*"|'[^'<]*'))*"""
_TAG = re.compile(rf"<(?:/({_NAME})\s*|({_NAME})({_ATTRIBUTES})\s*(/?))>")
_ATTRIBUTE = re.compile(rf"([^\s=]+)\s*=\s*({_QUOTED})")
# As much of a tag as is valid, which is where Expat reports the mistake.
_TAG_START = re.compile(
    rf"""<(?:/(?:{_NAME}\s*)?|{_NAME}{_ATTRIBUTES}"""
    rf"""(?:\s+{_NAME}\s*(?:=\s*(?:"[^"<]*|'[^'<]*)?)?|\s*/?))?"""
)
_INSTRUCTION = re.compile(rf"<\?({_NAME})(?:\s+(.*?))?\?>", re.DOTALL)
_DOCTYPE = re.compile(
    rf"<!DOCTYPE\s+({_NAME})(?:\s+(?:SYSTEM|PUBLIC\s+({_QUOTED}))\s+({_QUOTED}))?\s*"
    rf"""(?:\[((?:<!--.*?-->|{_QUOTED}|[^\]"'])*+)\]\s*)?>""",
    re.DOTALL,
)
_DECLARATION = re.compile(
    rf"""<!--.*?-->|<\?.*?\?>|(%){_NAME};|<!(\w+)\s+([^\s>]+)((?:{_QUOTED}|[^>"'])*+)>""", re.DOTALL
)
_ATTRIBUTE_DEFINITION = re.compile(
    rf"({_NAME})\s+((?:NOTATION\s*)?\([^)]*\)|\w+)\s+(#\w+)?\s*({_QUOTED})?"
)
_CHARACTER_REFERENCE = re.compile(r"&#\w*;")
_REFERENCE = re.compile(rf"&(#x[0-9a-fA-F]*|#[0-9]*|{_NAME})?(;?)")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_PREDEFINED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"', "apos": "'"}


class ExpatError(Exception):
    __module__ = "xml.parsers.expat"
    code: int
    lineno: int
    offset: int


error = ExpatError
type _Handler = Callable[..., object] | None


class XMLParserType:
    StartElementHandler: _Handler = None
    EndElementHandler: _Handler = None
    CharacterDataHandler: _Handler = None
    DefaultHandler: _Handler = None
    ordered_attributes = namespace_prefixes = specified_attributes = buffer_text = False

    def __init__(
        self,
        encoding: str | None = None,
        namespace_separator: str | None = None,
        intern: dict[str, str] | None = None,
    ) -> None:
        self.intern = {} if intern is None else intern
        self._encoding = encoding
        self._separator = namespace_separator
        # Only ElementTree asks for `}`. RustPython's forgets to turn Expat's `None` into "".
        self._blank = "" if namespace_separator == "}" else None
        self._decoder: codecs.IncrementalDecoder | None = None
        # The text not yet parsed, the position in it, and where it starts in the document.
        self._text, self._at = "", 0
        self._first_line, self._first_column = 1, 0
        self._root_seen = False
        self._entities: dict[str, str] = {}
        # By element and attribute: the declared type, and the default.
        self._declared: dict[str, dict[str, tuple[str, str | None]]] = {}
        self._namespaces = {"xml": "http://www.w3.org/XML/1998/namespace"}
        # For each open element: its name as written and as reported, and what it declared.
        self._open: list[tuple[str, str, dict[str, str], list[str]]] = []

    def __getattr__(self, name: str) -> None:
        if not name.endswith(("Handler", "HandlerExpand")):
            raise AttributeError(name)

    @property
    def CurrentLineNumber(self) -> int:
        return self._first_line + self._text.count("\n", 0, self._at)

    @property
    def CurrentColumnNumber(self) -> int:
        newline = self._text.rfind("\n", 0, self._at)
        return self._at - newline - 1 if newline >= 0 else self._first_column + self._at

    ErrorLineNumber, ErrorColumnNumber = CurrentLineNumber, CurrentColumnNumber

    def _ignore_setting(self, _: object) -> None:
        """Nothing external is ever loaded, and no parsing is put off."""

    SetBase = SetParamEntityParsing = SetReparseDeferralEnabled = _ignore_setting

    def GetReparseDeferralEnabled(self) -> bool:
        return False

    def ParseFile(self, file: IO[bytes]) -> int:
        return self.Parse(file.read(), True)

    def Parse(self, data: str | Buffer, isfinal: bool = False, /) -> int:
        self._first_line, self._first_column = self.CurrentLineNumber, self.CurrentColumnNumber
        text = self._text[self._at :] + self._decoded(data, isfinal)
        if self._first_line + self._first_column == 1:
            text = text.removeprefix("\ufeff")
        # A final CR may be half of a CRLF.
        held = "\r" if text.endswith("\r") and not isfinal else ""
        self._text = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n")
        self._at = 0
        if forbidden := _FORBIDDEN.search(self._text):
            self._fail("INVALID_TOKEN", forbidden.start())
        self._scan(isfinal)
        self._text += held
        if isfinal and (self._open or not self._root_seen):
            self._fail("NO_ELEMENTS", self._at)
        return 1

    def _decoded(self, data: str | Buffer, is_final: bool) -> str:
        if isinstance(data, str):
            return data
        chunk = bytes(memoryview(data))
        if self._decoder is None:
            declared = _DECLARED_ENCODING.match(chunk)
            encoding = self._encoding or (declared[1].decode() if declared else "utf-8")
            if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16"
            self._decoder = codecs.getincrementaldecoder(encoding)()
        try:
            return self._decoder.decode(chunk, is_final)
        except UnicodeDecodeError as mistake:
            # A forbidden character in its place gets the mistake reported with its position.
            return mistake.object[: mistake.start].decode(mistake.encoding) + "\0"

    def _scan(self, is_final: bool) -> None:
        """Consumes every whole token."""
        text = self._text
        while (at := self._at) < len(text):
            if text[at] != "<":
                end = text.find("<", at)
                if end < 0 and not is_final:
                    return
                end = len(text) if end < 0 else end
                self._characters(text[at:end])
            elif tag := _TAG.match(text, at):
                closing, name, attributes, is_empty = tag.groups()
                if closing is None:
                    self._start_element(name, attributes)
                if closing or is_empty:
                    self._end_element(closing or name)
                end = tag.end()
            elif (end := self._other_markup(is_final)) < 0:
                return
            self._at = end

    def _characters(self, text: str) -> None:
        if not self._open:
            if stray := text.lstrip(" \t\n"):
                problem = "JUNK_AFTER_DOC_ELEMENT" if self._root_seen else "SYNTAX"
                is_word = stray[0].isalnum()
                self._fail(
                    problem if is_word else "INVALID_TOKEN", self._at + len(text) - len(stray)
                )
            return
        if "]]>" in text:
            self._fail("INVALID_TOKEN", self._at + text.index("]]>") + 2)
        if "&" in text:
            text = self._expanded(text, self._at)
        if self.CharacterDataHandler:
            self.CharacterDataHandler(text)

    def _start_element(self, name: str, attribute_text: str) -> None:
        if self._root_seen and not self._open:
            self._fail("JUNK_AFTER_DOC_ELEMENT", self._at)
        self._root_seen = True
        attributes = self._attributes(attribute_text, self._at + 1 + len(name))
        if name in self._declared:
            self._apply_declarations(self._declared[name], attributes)
            attribute_text = " ".join(attributes)
        reported, outer_namespaces, declared = name, self._namespaces, []
        if self._separator is not None:
            if "xmlns" in attribute_text:
                declared = self._declare_namespaces(attributes)
            reported = self._qualified(name)
            if ":" in attribute_text:
                attributes = {
                    self._qualified(key) if ":" in key else key: value
                    for key, value in attributes.items()
                }
        self._open.append((name, reported, outer_namespaces, declared))
        if handler := self.StartElementHandler:
            ordered = self.ordered_attributes
            handler(
                reported,
                [x for pair in attributes.items() for x in pair] if ordered else attributes,
            )

    def _attributes(self, text: str, offset: int) -> dict[str, str]:
        attributes: dict[str, str] = {}
        for found in _ATTRIBUTE.finditer(text) if text else ():
            key, quoted = found.groups()
            if key in attributes:
                self._fail("DUPLICATE_ATTRIBUTE", offset + found.start())
            value = quoted[1:-1].replace("\n", " ").replace("\t", " ")
            if "&" in value:
                value = self._expanded(value, offset + found.start(2) + 1)
            attributes[key] = value
        return attributes

    def _apply_declarations(
        self, declared: dict[str, tuple[str, str | None]], attributes: dict[str, str]
    ) -> None:
        for key, (kind, default) in declared.items():
            is_reported = not self.specified_attributes or key.partition(":")[0] == "xmlns"
            if default is not None and is_reported:
                attributes.setdefault(key, default)
            if kind != "CDATA" and key in attributes:
                attributes[key] = " ".join(filter(None, attributes[key].split(" ")))

    def _declare_namespaces(self, attributes: dict[str, str]) -> list[str]:
        prefixes = []
        self._namespaces = dict(self._namespaces)
        for key in [key for key in attributes if key.partition(":")[0] == "xmlns"]:
            prefix = key.partition(":")[2]
            uri = self._namespaces[prefix] = attributes.pop(key)
            prefixes.append(prefix)
            self._notify("StartNamespaceDecl", prefix or self._blank, uri or self._blank)
        return prefixes

    def _qualified(self, name: str) -> str:
        prefix, _, local = name.rpartition(":")
        uri = self._namespaces.get(prefix)
        if not uri:
            return self._fail("UNBOUND_PREFIX", self._at) if prefix else name
        parts = (uri, local, prefix) if prefix and self.namespace_prefixes else (uri, local)
        return (self._separator or "").join(parts)

    def _end_element(self, name: str) -> None:
        if not self._open:
            self._fail("INVALID_TOKEN", self._at + 1)
        opened, reported, self._namespaces, declared = self._open.pop()
        if name != opened:
            self._fail("TAG_MISMATCH", self._at + 2)
        if self.EndElementHandler:
            self.EndElementHandler(reported)
        for prefix in reversed(declared):
            self._notify("EndNamespaceDecl", prefix or self._blank)

    def _other_markup(self, is_final: bool) -> int:
        """Handles whatever else starts with `<`. Returns its end, or -1 if more text is needed."""
        text, at, problem = self._text, self._at, "UNCLOSED_TOKEN"
        if text.startswith("<!--", at):
            end = text.find("--", at + 4)
            if 0 <= end < len(text) - 2:
                if text[end + 2] != ">":
                    self._fail("INVALID_TOKEN", end + 2)
                self._notify("Comment", text[at + 4 : end])
                return end + 3
        elif text.startswith("<![CDATA[", at) and self._open:
            if (end := text.find("]]>", at)) >= 0:
                self._notify("StartCdataSection")
                self._notify("CharacterData", text[at + 9 : end])
                self._notify("EndCdataSection")
                return end + 3
            at, problem = len(text), "UNCLOSED_CDATA_SECTION"
        elif instruction := _INSTRUCTION.match(text, at):
            self._instruction(instruction[1], instruction[2] or "")
            return instruction.end()
        elif not self._root_seen and (doctype := _DOCTYPE.match(text, at)):
            self._doctype(*doctype.groups())
            return doctype.end()
        elif text.startswith(("<?", "<!"), at):
            if text.find(">", at) >= 0:
                problem = "INVALID_TOKEN" if self._root_seen else "SYNTAX"
                at += 2 * self._root_seen
        elif (valid := _TAG_START.match(text, at)) and valid.end() < len(text):
            self._fail("INVALID_TOKEN", valid.end())
        return self._fail(problem, at) if is_final else -1

    def _instruction(self, target: str, data: str) -> None:
        if target != "xml":
            self._notify("ProcessingInstruction", target, data)
        elif self._at or self._first_line + self._first_column > 1:
            self._fail(
                "JUNK_AFTER_DOC_ELEMENT"
                if self._root_seen and not self._open
                else "MISPLACED_XML_PI",
                self._at,
            )
        else:
            fields = self._attributes(data, len("<?xml "))
            standalone = {"yes": 1, "no": 0}.get(fields.get("standalone", ""), -1)
            self._notify("XmlDecl", fields.get("version"), fields.get("encoding"), standalone)

    def _doctype(self, name: str, public: Any, system: Any, subset: str | None) -> None:
        identifiers = system and system[1:-1], public and public[1:-1]
        self._notify("StartDoctypeDecl", name, *identifiers, int(subset is not None))
        if subset and self.DefaultHandler:
            self.DefaultHandler(subset)
        for is_parameter, kind, subject, rest in _DECLARATION.findall(subset or ""):
            if is_parameter:
                break  # What it stands for is not read, and might override all that follows.
            if kind == "ENTITY" and subject != "%" and re.fullmatch(_QUOTED, rest.strip()):
                self._declare_entity(subject, rest.strip()[1:-1])
            elif kind == "ATTLIST":
                self._declare_attributes(subject, rest)
        self._notify("EndDoctypeDecl")

    def _declare_entity(self, name: str, text: str) -> None:
        if name not in self._entities:
            text = _CHARACTER_REFERENCE.sub(lambda found: self._expanded(found[0], self._at), text)
            self._entities[name] = text
            self._notify("EntityDecl", name, 0, text, None, None, None, None)

    def _declare_attributes(self, element: str, definitions: str) -> None:
        for key, kind, need, quoted in _ATTRIBUTE_DEFINITION.findall(definitions):
            default = self._attributes(f"{key}={quoted}", self._at)[key] if quoted else None
            kind = "".join(kind.split())
            self._declared.setdefault(element, {}).setdefault(key, (kind, default))
            is_required = int(need in ("#REQUIRED", "#FIXED"))
            self._notify("AttlistDecl", element, key, kind, default, is_required)

    def _expanded(self, text: str, offset: int, within: tuple[str, ...] = ()) -> str:
        def meaning(reference: re.Match[str]) -> str:
            name, semicolon = reference.groups()
            if not (name and semicolon) or name in ("#", "#x"):
                self._fail("INVALID_TOKEN", offset + reference.end() - len(semicolon))
            if name in _PREDEFINED:
                return _PREDEFINED[name]
            at = offset if within else offset + reference.start()
            if name[0] == "#":
                code = int(name[2:], 16) if name[1] == "x" else int(name[1:])
                if code > 0x10FFFF or 0xD800 <= code < 0xE000 or _FORBIDDEN.match(chr(code)):
                    self._fail("BAD_CHAR_REF", at)
                return chr(code)
            if name not in self._entities or name in within:
                self._fail("RECURSIVE_ENTITY_REF" if name in within else "UNDEFINED_ENTITY", at)
            if "<" in self._entities[name]:
                raise NotImplementedError(f"the XML entity `{name}` holds markup")
            return self._expanded(self._entities[name], at, (*within, name))

        return _REFERENCE.sub(meaning, text)

    def _notify(self, event: str, *details: object) -> None:
        if handler := getattr(self, f"{event}Handler"):
            handler(*details)

    def _fail(self, problem: str, at: int) -> NoReturn:
        self._at = at
        self.ErrorCode = code = _CODES[problem]
        line, column = self.CurrentLineNumber, self.CurrentColumnNumber
        failure = ExpatError(f"{ErrorString(code)}: line {line}, column {column}")
        failure.code, failure.lineno, failure.offset = code, line, column
        raise failure


ParserCreate = XMLParserType
