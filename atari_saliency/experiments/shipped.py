"""States and detectors that come with the shipped agents.

They save a first run their making. They also give every machine the same states, which games played on different
processors would not. Twins are proven anew wherever they are used.
"""

from collections.abc import Iterable
from pathlib import Path

from atari_saliency.core.files import fingerprint
from atari_saliency.core.locations import TEMPLATE
from atari_saliency.experiments.interface import Plan, Result
from atari_saliency.experiments.references import AgentRef
from atari_saliency.results.records import read_record

FOLDER = Path("models/assessments")


def shipped_folder(agent: AgentRef, root: Path) -> Path:
    return root / FOLDER / agent.identity.checksum[:12]


def shipped_name(kind: str, made_with: Iterable[object]) -> str:
    return f"{kind}-{fingerprint(list(made_with))}.npz"


def shipped_or(agent: AgentRef, name: str, kind: type[Result], making: Plan[Result]) -> Plan[Result]:
    """From the study in the current folder, or from the library; or else made now."""
    for root in (Path(), TEMPLATE):
        if (file := shipped_folder(agent, root) / name).exists():
            return read_record(file, kind, "restore it from git, or install atari-saliency again")
    return (yield from making)
