"""The wrapped environment of a shipped agent."""

from typing import Any

from atari_saliency.core.own_code import optional_library


def door_key(size: int = 6) -> Any:
    """Build MiniGrid's DoorKey, seen as the colour pixels of the tiles before the agent."""
    wrappers = optional_library("minigrid.wrappers", "MiniGrid")
    import gymnasium

    room = gymnasium.make(f"MiniGrid-DoorKey-{size}x{size}-v0", render_mode="rgb_array")
    return wrappers.ImgObsWrapper(wrappers.RGBImgPartialObsWrapper(room))
