"""The emulator, as a particular agent sees it."""

import atexit
from collections import defaultdict
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from atari_saliency.core.errors import InputError
from atari_saliency.core.plugins import resolve
from atari_saliency.core.seeds import draws
from atari_saliency.environments import interface
from atari_saliency.environments.atari.names import rom_id
from atari_saliency.environments.atari.preprocessing import preprocessor
from atari_saliency.environments.atari.settings import AtariSettings
from atari_saliency.environments.atari.things import DRAWN_LATE, FOLLOWING
from atari_saliency.environments.interface import Edit, Environment, Snapshot, Step

ALEInterface.setLoggerMode(LoggerMode.Error)

ALL_ACTIONS = tuple(Action(number).name for number in range(18))

# Loading a ROM takes as long as 300 steps, so emulators are reused.
_spare: dict[str, list[tuple[ALEInterface, ALEState]]] = defaultdict(list)
atexit.register(_spare.clear)  # or ALE reports them as leaked


def _borrow_emulator(rom: str) -> tuple[ALEInterface, ALEState]:
    if _spare[rom]:
        return _spare[rom].pop()
    path = roms.get_rom_path(rom_id(rom))
    if path is None or ALEInterface.isSupportedROM(path) is None:
        raise InputError(f"ALE cannot play {rom!r} with one player; choose another ROM")
    ale = ALEInterface()
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("random_seed", 0)
    ale.loadROM(path)
    return ale, ale.cloneState(include_rng=True)


@cache
def _actions_of(rom: str, legal: bool) -> tuple[str, ...]:
    ale, fresh = _borrow_emulator(rom)
    _spare[rom].append((ale, fresh))
    return tuple(action.name for action in (ale.getLegalActionSet() if legal else ale.getMinimalActionSet()))


def action_names(spec: AtariSettings) -> tuple[str, ...]:
    return ALL_ACTIONS if spec.all_actions is True else _actions_of(spec.rom, spec.all_actions == "legal")


class _Moment(NamedTuple):
    """Before one of the emulator's frames."""

    state: ALEState
    action: int
    reward: float
    after: np.ndarray
    """The memory after it."""


class Emulator(Environment):
    _COUNTERS = ("seed", "steps", "lives", "_serves", "_serve_due", "_held")

    def __init__(self, spec: AtariSettings, wait_frames: int = 0, keep_screen: bool = False) -> None:
        names = action_names(spec)
        if spec.serve is not None and spec.serve not in names:
            raise InputError(f"{spec.rom} has no action {spec.serve!r} to serve with; use null or: {', '.join(names)}")
        self.spec, self.wait_frames, self.keep_screen = spec, wait_frames, keep_screen
        self._ale, self._fresh = _borrow_emulator(spec.rom)
        self._actions = [getattr(Action, name).value for name in names]
        self._serve = getattr(Action, spec.serve or "NOOP").value
        height, width = self._ale.getScreenDims()
        self._preprocess = preprocessor(spec, (height, width))
        self._read_screen = self._ale.getScreenRGB if spec.preprocess else self._ale.getScreenGrayscale
        self.frames = []
        self.screen = np.zeros((0, 0, 3), np.uint8)
        self.seed = self.steps = self.lives = self.last_action = self._serves = self._held = 0
        self.life_lost = self._serve_due = False

    def close(self) -> None:
        _spare[self.spec.rom].append((self._ale, self._fresh))

    def reset(self, seed: int) -> None:
        self._ale.restoreState(self._fresh)
        self._ale.reset_game()
        self.seed, self.steps, self._serves, self._held, self._serve_due = seed, 0, 0, 0, False
        self.life_lost = False
        self._wait()
        frames = [self._advance(self._serve)[1] for _ in range(self.spec.stack)]
        self.frames = frames[:1] + frames
        self.lives = self._ale.lives()

    def step(self, action: interface.Action) -> Step:
        """Play `action`, unless a serve is due, which then takes its place."""
        waited = self._wait() if self._serve_due else 0.0
        played = self._serve if self._serve_due else self._actions[action]
        self.last_action = self._actions.index(played)
        reward, frame = self._advance(played)
        self.frames = [*self.frames[1:], frame]
        self.steps += 1
        lives = self._ale.lives()
        self.life_lost = lives < self.lives
        self.lives = lives
        self._serve_due = self.life_lost and self.spec.serve is not None
        return Step(waited + reward, self.life_lost, self._ale.game_over())

    def editable(self) -> np.ndarray:
        return self._ale.getRAM()

    def snapshot(self) -> Snapshot:
        return {
            "emulator": np.frombuffer(self._ale.cloneState(include_rng=True).serialize(), np.uint8),
            "frames": np.stack(self.frames),
            "colour": self.screen,
            "counters": np.array([getattr(self, name) for name in self._COUNTERS], np.int64),
        }

    def restore(self, snapshot: Snapshot) -> None:
        self._ale.restoreState(ALEState(snapshot["emulator"].tobytes()))  # type: ignore[call-overload]
        self.frames, self.screen = list(snapshot["frames"]), snapshot.get("colour", self.screen)
        self.life_lost = False
        for name, value in zip(self._COUNTERS, snapshot["counters"].tolist(), strict=True):
            setattr(self, name, value)

    def _wait(self) -> float:
        frames = draws(self.seed, "wait", self._serves).integers(self.wait_frames + 1)
        self._serves += 1
        return float(sum(self._ale.act(Action.NOOP.value) for _ in range(frames)))

    def _advance(self, action: int) -> tuple[float, np.ndarray]:
        spec = self.spec
        count = spec.frames_per_step
        if isinstance(count, tuple):
            count = int(draws(self.seed, "frame skip", self.steps).integers(*count, endpoint=True))
        sticks = draws(self.seed, "sticky", self.steps).random(count) < spec.sticky if spec.sticky else None
        reward = 0.0
        first_seen = max(0, count - 1 - spec.max_pool)
        screens = []
        colours = []
        moments = []
        for index in range(count):
            if sticks is None or not sticks[index]:
                self._held = action
            is_redrawn = self.edits and index >= first_seen - DRAWN_LATE.get(spec.rom, 0)
            before = self._ale.cloneState(include_rng=True) if is_redrawn else None
            gained = self._ale.act(self._held)
            reward += gained
            if before is not None:
                moments.append(_Moment(before, self._held, gained, self._ale.getRAM()))
            if index >= first_seen:
                screens.append(self._read_screen())
                if self.keep_screen:
                    colours.append(self._ale.getScreenRGB())
        if colours:
            self.screen = reduce(np.maximum, colours)
        self.glimpses = self._edited_frames(moments, screens) if moments else ()
        return reward, self._preprocess(reduce(np.maximum, screens))

    def _edited_frames(self, moments: list[_Moment], screens: list[np.ndarray]) -> list[np.ndarray]:
        """Each screen is drawn anew from the true moment just before it, so the rest of the game cannot react."""
        now = self._ale.cloneState(include_rng=True)
        length = len(moments) - len(screens) + 1
        frames = []
        for edit in self.edits:
            drawn = [self._drawn(moments[start : start + length], edit) for start in range(len(screens))]
            kept = [screen for screen in drawn if screen is not None]
            frames.append(self._preprocess(reduce(np.maximum, kept if len(kept) == len(screens) else screens)))
        self._ale.restoreState(now)
        return frames

    def _drawn(self, moments: list[_Moment], edit: Edit) -> np.ndarray | None:
        """None if the thing has hit or eaten something."""
        ale = self._ale
        ale.restoreState(moments[0].state)
        before = ale.getRAM()
        for moment in moments:
            for address, value in edit.items():
                ale.setRAM(int(address), int(value))
            if ale.act(moment.action) != moment.reward:
                return None
        follower = FOLLOWING.get(self.spec.rom)
        if follower is None or follower in edit or ale.getRAM()[follower] == moments[-1].after[follower]:
            return self._read_screen()
        # It has reacted within that one frame, so it starts from as far on the other side.
        excess = int(ale.getRAM()[follower]) - int(moments[-1].after[follower])
        return self._drawn(moments, {**edit, follower: np.array((int(before[follower]) - excess) % 256)})


def frame_size_of(spec: AtariSettings) -> int | tuple[int, ...]:
    """The size of what the user's own `preprocess` function returns."""
    ale, fresh = _borrow_emulator(spec.rom)
    _spare[spec.rom].append((ale, fresh))
    sides = np.shape(resolve(str(spec.preprocess))(ale.getScreenRGB()))
    if len(sides) != 2:
        raise InputError(f"{spec.preprocess} returned shape {sides}; it must return one grey frame, such as (84, 84)")
    return sides[0] if sides[0] == sides[1] else sides
