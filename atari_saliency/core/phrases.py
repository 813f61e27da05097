"""Lists, counts and figures inside sentences."""

import re
from collections.abc import Iterable, Mapping, Sequence


def listed(items: Iterable[object], last: str = "and") -> str:
    """Join items as in "a, b and c"."""
    *most, final = [f"{item:g}" if isinstance(item, float) else str(item) for item in items]
    return f"{', '.join(most)} {last} {final}" if most else final


def some_of(items: Sequence[str], most: int = 3, last: str = "and") -> str:
    """Join items as `listed` does, but name at most `most` of them."""
    return listed(items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} more"], last)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 episode" and "1,200 episodes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def environment_title(name: str) -> str:
    """Return an environment's name as a sentence has it, such as "Ms. Pac-Man"."""
    if not re.fullmatch(r"[a-z0-9_]+", name):
        return name
    return {"ms_pacman": "Ms. Pac-Man", "qbert": "Q*bert"}.get(name, name.replace("_", " ").title())


def agent_and_environment(agent: str, environment: str) -> str:
    """Return an agent's name with its environment's in brackets."""
    return f"{agent} ({environment_title(environment)})"


def agents_and_environments(by_environment: Mapping[str, Sequence[str]]) -> str:
    """Return a count such as "3 agents in 2 environments"."""
    agents = sum(map(len, by_environment.values()))
    return f"{counted(agents, 'agent')} in {counted(len(by_environment), 'environment')}"


def departures(settings_by_agent: Mapping[str, Mapping[str, object]], verb: str) -> str:
    """Return a sentence for each way in which other agents' settings differ from the first one's."""
    usual = next(iter(settings_by_agent.values()))
    agents_by_change: dict[str, list[str]] = {}
    for agent, settings in settings_by_agent.items():
        if changed := [f"`{key}` {settings[key]}" for key, value in usual.items() if settings.get(key, value) != value]:
            agents_by_change.setdefault(listed(changed), []).append(agent)
    return "".join(f" {listed(agents)} {verb} with {change}." for change, agents in agents_by_change.items())


FILLS = {
    "usual": "their per-pixel mode",
    "donor": "their values in another episode",
    "grey": "the background's grey",
    "blur": "a blur",
}


FEATURE_FILLS = FILLS | {"usual": "their median", "grey": "0"}


def deleted_units(is_vector: bool) -> str:
    """Name what a map has one value for."""
    return "features" if is_vector else "pixels"


def replaced(*fills: str, is_vector: bool = False) -> str:
    """Say in words what became of deleted pixels or features."""
    words = FEATURE_FILLS if is_vector else FILLS
    return f"set to {' and, separately, to '.join(words[fill] for fill in fills)}"
