"""An ICU message in XLIFF. Its inline codes pass through `IcuMessage` as numbered tags and arguments."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from xml.sax.saxutils import unescape

from cohesa.formats.document import Text
from cohesa.formats.po.icu_message import IcuMessage
from cohesa.formats.xliff_codes import is_xliff_2, write_codes
from cohesa.formats.xml import Tree, escape
from cohesa.formats.xml_nodes import Group, Leaf, Node, iter_leaves

_PLACEHOLDER = re.compile(r"(</?\d+/?>|\{xliff_code_\d+\})")
_IDENTIFIER = re.compile(r"""(\s(?:id|startRef)\s*=\s*["'][^"']*)""")


class IcuContent:
    """Raises IcuSyntaxError if the message in `nodes` is malformed."""

    def __init__(self, tree: Tree, nodes: Sequence[Node], target: str, warn: Callable[[str], None]) -> None:
        self._tree, self._warn = tree, warn
        self._codes: dict[str, str] = {}  # the markup of each placeholder
        self._prefix = self._suffix = ""
        while len(nodes) == 1 and isinstance(group := nodes[0], Group) and group.protected_text is None:
            self._prefix += write_codes(tree, iter_leaves(group.opening))
            self._suffix = write_codes(tree, iter_leaves(group.closing)) + self._suffix
            nodes = group.children
        self._message = IcuMessage(self._serialize_nodes(nodes), target)
        self.sources = [part.source for part in self._message.parts]

    def write(self, translations: Sequence[Text]) -> str:
        """A code outside a choice is copied into each branch. XLIFF 2 requires a new ID for each copy."""
        counts: Counter[str] = Counter()
        parts = []
        for part in _PLACEHOLDER.split(self._message.write(translations, self._warn)):
            markup = self._codes.get(part, escape(unescape(part)))
            counts[part] += 1
            if part in self._codes and counts[part] > 1 and is_xliff_2(self._tree.root):
                markup = _IDENTIFIER.sub(rf"\1-{counts[part]}", markup)
            parts.append(markup)
        return self._prefix + "".join(parts) + self._suffix

    def _serialize_nodes(self, nodes: Iterable[Node]) -> str:
        parts = []
        for node in nodes:
            code_id = len(self._codes)
            if isinstance(node, Leaf) and isinstance(node.markup, str) and node.kind != "point":
                parts.append(node.markup)
            elif isinstance(node, Leaf):
                parts.append(self._add_code(f"<{code_id}/>", [node]))
            elif node.protected_text is not None:
                parts.append(self._add_code(f"{{xliff_code_{code_id}}}", [node]))
            else:
                opening = self._add_code(f"<{code_id}>", node.opening)
                closing = self._add_code(f"</{code_id}>", node.closing)
                parts += opening, self._serialize_nodes(node.children), closing
        return "".join(parts)

    def _add_code(self, placeholder: str, nodes: Iterable[Node]) -> str:
        self._codes[placeholder] = write_codes(self._tree, iter_leaves(nodes))
        return placeholder
