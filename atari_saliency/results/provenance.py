"""What a result was measured on and with. A result is stale when this differs from what is wanted."""

from atari_saliency.core.settings import Json
from atari_saliency.results.protocol import DeletionPlan, Protocol
from atari_saliency.results.records import Record


class AgentIdentity(Record):
    checksum: str
    """Of the agent's folder."""
    code: str | None = None
    """A digest of the user's files that the agent runs or reads while it plays."""


class MethodIdentity(Record):
    name: str
    """The built-in name, or the `module:function`."""
    settings: Json
    """All of them, the defaults too."""
    code: str | None = None
    """A digest of the user's files that the method runs or reads."""


class Provenance(Record):
    agent: AgentIdentity
    method: MethodIdentity
    protocol: Protocol
    plan: DeletionPlan


def first_difference(found: Record, wanted: Record) -> str | None:
    """Why a result with the provenance `found` is stale, or None if it is current."""
    return _difference(found.model_dump(mode="json"), wanted.model_dump(mode="json"), ())


def _difference(found: object, wanted: object, key: tuple[str, ...]) -> str | None:
    if found == wanted:
        return None
    if isinstance(found, dict) and isinstance(wanted, dict):
        reasons = (_difference(found.get(part), wanted.get(part), (*key, part)) for part in {**found, **wanted})
        return next(filter(None, reasons), None)
    if key in (("agent", "checksum"), ("agent", "code"), ("method", "code")):
        return f"its {key[0]} has changed since"
    return f"it was made with {'.'.join(key)} = {found}, not {wanted}"
