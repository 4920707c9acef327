"""The grammar of a method label: AGENT+BONUS@HASH[KEY=VALUE,...]."""

import re
from dataclasses import dataclass, replace

_LABEL = re.compile(
    r"(?P<agent>[^+]*?)"
    r"(?:\+(?P<bonus>.*?)(?:@(?P<source_hash>[0-9a-f]{6}))?)?"
    r"(?:\[(?P<settings>[^\[\]]+)\])?",
    re.DOTALL,
)


@dataclass(frozen=True)
class MethodLabel:
    """The parts of a method's name. Any text parses, and `str` returns that text."""

    agent: str  # or the entire name of an imported method
    bonus: str | None = None  # a registered id, a plug-in's name, or FILE.py:CLASS
    source_hash: str | None = None  # of a plug-in's source, in stored results
    settings: tuple[str, ...] = ()  # each KEY=VALUE

    @classmethod
    def parse(cls, text: str) -> "MethodLabel":
        match = _LABEL.fullmatch(text)
        assert match is not None, "every group but the agent is optional"
        settings = tuple(match["settings"].split(",")) if match["settings"] else ()
        return cls(match["agent"], match["bonus"], match["source_hash"], settings)

    @property
    def name(self) -> str:
        """The label without its settings."""
        return str(replace(self, settings=()))

    def __str__(self) -> str:
        text = self.agent
        if self.bonus is not None:
            text += f"+{self.bonus}"
        if self.source_hash is not None:
            text += f"@{self.source_hash}"
        if self.settings:
            text += f"[{','.join(self.settings)}]"
        return text
