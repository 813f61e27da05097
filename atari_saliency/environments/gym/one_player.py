"""One player of a PettingZoo parallel environment, as a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import gymnasium

from atari_saliency.core.errors import InputError, unknown

Acting = Callable[[Any], Any]
"""It gives one player's action for each observation of one episode."""


class OnePlayer(gymnasium.Env):
    """The other players belong to the environment. `begin(name, seed)` returns how one of them acts in an episode."""

    def __init__(self, parallel: Any, player: str, begin: Callable[[Any, int], Acting]) -> None:
        if not hasattr(parallel, "possible_agents") or hasattr(parallel, "agent_iter"):
            raise InputError(
                f"with `player`, `env` must build a PettingZoo parallel environment, and it gives a "
                f"{type(parallel).__name__}; name the environment's `parallel_env`"
            )
        names = {str(name): name for name in parallel.possible_agents}
        if player not in names:
            raise unknown("player", player, names)
        self._parallel = parallel
        self._player = names[player]
        self._begin = begin
        self.observation_space = parallel.observation_space(self._player)
        self.action_space = parallel.action_space(self._player)
        self.render_mode = getattr(parallel, "render_mode", None)
        self.title = f"{parallel.metadata.get('name', type(parallel).__name__)} as {player}"

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._observations, infos = self._parallel.reset(seed=seed, options=options)
        if self._player not in self._observations:
            raise InputError(f"{self._player} takes no part in an episode's first step; choose another `player`")
        others = (name for name in self._parallel.possible_agents if name != self._player)
        self._others = {name: self._begin(name, seed or 0) for name in others}
        return self._observations[self._player], infos.get(self._player, {})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        playing = (name for name in self._parallel.agents if name != self._player)
        actions = {name: self._others[name](self._observations[name]) for name in playing}
        self._observations, rewards, ended, cut, infos = self._parallel.step({**actions, self._player: action})
        own = self._player
        return self._observations[own], rewards[own], ended[own], cut[own], infos.get(own, {})

    def render(self) -> Any:
        return self._parallel.render()

    def close(self) -> None:
        self._parallel.close()
