"""A robot's XML, within limits and with its includes and macros expanded. MuJoCo gets it back as text."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

import mujoco

from legged_rl.errors import UserError, one_line
from legged_rl.settings.files import read_text

MAX_BYTES, MAX_ELEMENTS, MAX_DEPTH, MAX_ENTITY = 10_000_000, 50_000, 100, 100
XACRO_SECONDS = 10
# Files that robots' own tools accept have text before the declaration, and dashes in comments.
IGNORED = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml\s.*?(?:\?>|\Z)", re.DOTALL)


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self._bytes, self._expanded = path, 0, False
        self._origins: dict[Element, tuple[Path, int]] = {}
        self._written: list[Element] = []  # the element on each line of the text that MuJoCo got
        self.root = self._read(path, ())
        if self.root.tag not in ("robot", "mujoco"):
            raise UserError(
                f"{path} is neither URDF nor MJCF: it begins with <{self.root.tag}>, not <robot> or <mujoco>"
            )
        self.is_urdf = self.root.tag == "robot"
        if self._has_macros():
            self._expand_macros()
        self._count(self.root, 0)

    def where(self, element: Element) -> str:
        known = element in self._origins and not self._expanded
        return "{}, line {}".format(*self._origins[element]) if known else str(self.path)

    def folder_of(self, element: Element) -> Path:
        return self._origins[element][0].parent

    def numbers(self, element: Element, key: str, count: int | None = None) -> list[float]:
        try:
            values = [float(word) for word in element.get(key, "").split()]
        except ValueError:
            values = []
        if not values or len(values) != (count or len(values)):
            wanted = "a number" if count == 1 else f"{count or 'only'} numbers"
            raise UserError(f"{self.where(element)}: {key} of <{element.tag}> must be {wanted}")
        return values

    def refuse_non_finite(self, keys: set[str]) -> None:
        for element in self.root.iter():
            for key in keys & element.attrib.keys():
                if re.search("nan|inf", element.attrib[key], re.IGNORECASE):
                    raise UserError(f"{self.where(element)}: {key} of <{element.tag}> must be finite")

    def to_spec(self) -> mujoco.MjSpec:
        self._written, lines = map(list, zip(*_lines(self.root), strict=True))
        try:
            return mujoco.MjSpec.from_string("\n".join(lines))
        except ValueError as error:
            raise self.refusal(error) from None

    def refusal(self, error: Exception) -> UserError:
        """MuJoCo's message, with the line of the user's file in place of that of the text."""
        message, place = one_line(error), str(self.path)
        if (found := re.search(r",? line (\d+)", message)) and 0 < int(found[1]) <= len(self._written):
            message, place = message.replace(found[0], ""), self.where(self._written[int(found[1]) - 1])
        return UserError(f"{place}: MuJoCo cannot load it: {re.sub('^(XML )?Error: ', '', message)}")

    def _read(self, path: Path, includers: tuple[Path, ...]) -> Element:
        return self._parse(read_text(path, MAX_BYTES), path, includers)

    def _parse(self, text: str, path: Path, includers: tuple[Path, ...]) -> Element:
        text = IGNORED.sub(lambda found: "\n" * found[0].count("\n"), text)
        self._spend(len(text))
        parser, builder = expat.ParserCreate(), TreeBuilder()  # without namespaces, which robot files leave undeclared

        def start(tag: str, attributes: dict[str, str]) -> None:
            self._origins[builder.start(tag, attributes)] = path, parser.CurrentLineNumber
            if len(self._origins) > MAX_ELEMENTS:
                raise UserError(f"{self.path} has more than the limit of {MAX_ELEMENTS:,} elements")

        def declare(name: str, _: bool, value: str | None, *__: object) -> None:
            if value is None or "&" in value or len(value) > MAX_ENTITY:
                raise UserError(
                    f"{path}, line {parser.CurrentLineNumber}: the entity '{name}' could expand past any limit. "
                    f"An entity may hold only plain text, of at most {MAX_ENTITY} characters"
                )
            self._spend(len(value) * text.count(f"&{name};") + len(text) // 1000)

        parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, builder.end, declare
        try:
            parser.Parse(text, True)
        except expat.ExpatError as error:
            raise UserError(f"{path}, line {error.lineno}: broken XML: {expat.ErrorString(error.code)}") from None
        root = builder.close()
        for parent in list(root.iter()) if root.tag != "robot" else []:
            chain = (*includers, path.resolve())
            parent[:] = [part for child in parent for part in self._included(child, chain)]
        return root

    def _included(self, element: Element, includers: tuple[Path, ...]) -> list[Element]:
        if element.tag != "include":
            return [element]
        name = element.get("file", "").replace("\\", "/")
        paths = [folder / name for folder in (self.path.parent, self.folder_of(element))]
        if not (path := next(filter(Path.is_file, paths), None)):
            raise UserError(f"{self.where(element)}: the included file '{name}' is missing")
        if path.resolve() in includers or len(includers) > MAX_DEPTH:
            raise UserError(f"{self.where(element)}: '{name}' includes itself, or includes nest too deeply")
        return list(self._read(path, includers))

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise UserError(f"{self.path}, with its includes and entities, is over the limit of {MAX_BYTES:,} bytes")

    def _count(self, element: Element, depth: int) -> float:
        """The elements that it stands for."""
        if depth > MAX_DEPTH:
            raise UserError(f"{self.where(element)}: elements nest deeper than the limit of {MAX_DEPTH}")
        copies = self.numbers(element, "count", 1)[0] if element.tag == "replicate" else 1
        if (count := 1 + copies * sum(self._count(child, depth + 1) for child in element)) > MAX_ELEMENTS:
            raise UserError(f"{self.where(element)}: this expands past the limit of {MAX_ELEMENTS:,} elements")
        return count

    def _has_macros(self) -> bool:
        """Whether xacro must expand the file. Its namespace alone is harmless, as are macros in what is never read."""
        read = [part for top in self.root if top.tag in ("link", "joint", "worldbody") for part in top.iter()]
        return any(element.tag.startswith("xacro:") for element in self.root.iter()) or any(
            part.tag != "mesh" and re.search(r"\$[{(]", str(part.attrib)) for part in read
        )

    def _expand_macros(self) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("xacro_process.py")), str(self.path)]
        try:
            done = subprocess.run(command, capture_output=True, timeout=XACRO_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise UserError(f"{self.path}: xacro takes longer than the limit of {XACRO_SECONDS} s") from None
        if done.returncode:
            *_, cause = "it stopped", *done.stderr.decode(errors="replace").strip().splitlines()
            raise UserError(f"{self.path}: xacro cannot expand it: {cause:.400}")
        self._origins.clear()
        self.root = self._parse(done.stdout.decode(errors="replace"), self.path, ())
        self._expanded = True


def _lines(element: Element) -> Iterator[tuple[Element, str]]:
    yield element, f"<{element.tag}{''.join(f' {key}={quoteattr(value)}' for key, value in element.items())}>"
    for child in element:
        yield from _lines(child)
    yield element, f"</{element.tag}>"
