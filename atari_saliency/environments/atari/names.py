"""A ROM's names: its own, and Gym's versioned ones, which also say how it is played."""

import re

from ale_py import roms

from atari_saliency.core.errors import unknown
from atari_saliency.core.settings import Json

GYM_NAME = re.compile(r"(ale/)?(?P<game>.*?)((?P<variant>noframeskip|deterministic)?-v(?P<version>\d))?", re.DOTALL)
GYM_STICKY = 0.25


def _parts(name: str) -> re.Match[str]:
    match = GYM_NAME.fullmatch(str(name).lower())
    assert match
    return match


def rom_id(name: str) -> str:
    """The ROM meant by `space_invaders`, `SpaceInvaders` or `ALE/SpaceInvaders-v5`."""
    by_letters = {rom.replace("_", ""): rom for rom in roms.get_all_rom_ids()}
    try:
        return by_letters[re.sub(r"[ _-]", "", _parts(name)["game"])]
    except KeyError:
        raise unknown("game", name, by_letters.values()) from None


def is_envpool_name(name: str) -> bool:
    """Gymnasium has version 5 only under ALE/."""
    parts = _parts(name)
    return parts["version"] == "5" and not parts[1]


def skips_frames_itself(name: str) -> bool:
    """A library's own wrapper then skips once more."""
    parts = _parts(name)
    return bool(parts["version"]) and parts["variant"] != "noframeskip" and not is_envpool_name(name)


def implied_by_name(name: str) -> Json:
    """The settings as ALE registers them for Gym. With NoFrameskip, it is the user's wrapper that skips frames."""
    parts = _parts(name)
    implied: Json = {"rom": rom_id(name)}
    if is_envpool_name(name):
        return implied
    if parts["version"] in ("0", "5"):
        implied["sticky"] = GYM_STICKY
    if parts["version"] in ("0", "4") and not parts["variant"]:
        implied["frames_per_step"] = (2, 4)
    if parts["variant"] == "deterministic" and implied["rom"] == "space_invaders":
        implied["frames_per_step"] = 3  # with 4, its lasers would never be seen
    return implied
