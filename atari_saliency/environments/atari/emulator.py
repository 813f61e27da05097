"""The emulator as a particular agent sees it, which can also draw a frame again with its memory edited."""

import atexit
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import resolve
from atari_saliency.core.seeds import draws
from atari_saliency.environments import interface
from atari_saliency.environments.atari.objects import DRAWN_LATE, FOLLOWING
from atari_saliency.environments.atari.settings import AtariSettings, preprocessor, rom_id
from atari_saliency.environments.edits import Edit, EditedStacks, Place, Redrawn
from atari_saliency.environments.interface import Environment, Snapshot, Step

SCORES = "makes the object hit something, which changes the reward"


class Moment(NamedTuple):
    """One true frame of the emulator."""

    state: Any
    """The emulator's state before the frame."""
    action: tuple[Any, ...]
    reward: float
    memory: np.ndarray
    """The emulator's memory after the frame."""


class Outcome(NamedTuple):
    """How the edit of one frame went."""

    failure: str = ""
    is_overwritten: bool = False


def play_frame(ale: Any, *action: Any) -> Moment:
    """Play one frame, and return all that is needed to draw it again."""
    state = ale.cloneState(include_rng=True)
    return Moment(state, action, ale.act(*action), ale.getRAM())


def frames_behind_a_screen(rom: str) -> int:
    """Return how many frames must be played again to draw a screen of this ROM."""
    return 1 + DRAWN_LATE.get(rom, 0)


def redraw(ale: Any, rom: str, moments: Sequence[Moment], edit: Edit, others: Sequence[Place]) -> Outcome:
    """Play these frames again under the edit. The screen then shows it, and the caller must restore the state."""
    ale.restoreState(moments[0].state)
    before = ale.getRAM()
    for moment in moments:
        for address, value in edit.items():
            ale.setRAM(int(address), int(value))
        if ale.act(*moment.action) != moment.reward:
            return Outcome(SCORES)
    after, true = ale.getRAM(), moments[-1].memory
    follower = FOLLOWING.get(rom)
    if follower is not None and follower not in edit and after[follower] != true[follower]:
        # It has reacted within that one frame, so it starts from as far on the other side.
        excess = int(after[follower]) - int(true[follower])
        return redraw(ale, rom, moments, {**edit, follower: np.array((int(before[follower]) - excess) % 256)}, others)
    if any(after[address] != true[address] for address in others):
        return Outcome("moves another object too")
    is_same = all(after[address] == true[address] for address in edit)
    was_edited = any(value not in (before[address], true[address]) for address, value in edit.items())
    return Outcome(is_overwritten=is_same and was_edited)


class EditingEmulator:
    """Takes the place of a Gymnasium environment's emulator. It plays each frame truly, and shows it edited."""

    def __init__(self, ale: Any, rom: str, edit: Edit, others: Sequence[Place]) -> None:
        self._ale = ale
        self._rom = rom
        self._edit = edit
        self._others = others
        self._moments: list[Moment] = []
        self.outcome = Outcome()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def act(self, *action: Any) -> float:
        """Play one frame, as ALE's method of this name does, and draw the edited screen."""
        self._moments = [*self._moments, play_frame(self._ale, *action)][-frames_behind_a_screen(self._rom) :]
        now = self._ale.cloneState(include_rng=True)
        if not self.outcome.failure:
            self.outcome = redraw(self._ale, self._rom, self._moments, self._edit, self._others)
        # Restoring a state leaves the screen as it was drawn.
        self._ale.restoreState(now)
        return self._moments[-1].reward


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
    """Return the names of the actions that these settings offer."""
    return ALL_ACTIONS if spec.all_actions is True else _actions_of(spec.rom, spec.all_actions == "legal")


class Emulator(Environment):
    """An Atari game in ALE, with the frame skip and the preprocessing of its settings."""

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
        self._edited = EditedStacks()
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
        self.frames = []
        for _ in range(self.spec.stack):
            self._advance(self._serve)
        self.lives = self._ale.lives()

    def step(self, action: interface.Action) -> Step:
        """Play `action`, unless a serve is due, which then takes its place."""
        waited = self._wait() if self._serve_due else 0.0
        played = self._serve if self._serve_due else self._actions[action]
        self.last_action = self._actions.index(played)
        reward = self._advance(played)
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

    def _advance(self, action: int) -> float:
        """Play one step's frames, and add its frame to the stack. Returns the reward."""
        spec = self.spec
        count = spec.frames_per_step
        if isinstance(count, tuple):
            count = int(draws(self.seed, "frame skip", self.steps).integers(*count, endpoint=True))
        sticks = draws(self.seed, "sticky", self.steps).random(count) < spec.sticky if spec.sticky else None
        reward = 0.0
        first_seen = max(0, count - 1 - spec.max_pool)
        first_redrawn = first_seen + 1 - frames_behind_a_screen(spec.rom) if self.moves else count
        screens = []
        colours = []
        moments = []
        for index in range(count):
            if sticks is None or not sticks[index]:
                self._held = action
            if index >= first_redrawn:
                moments.append(play_frame(self._ale, self._held))
                reward += moments[-1].reward
            else:
                reward += self._ale.act(self._held)
            if index >= first_seen:
                screens.append(self._read_screen())
                if self.keep_screen:
                    colours.append(self._ale.getScreenRGB())
        if colours:
            self.screen = reduce(np.maximum, colours)
        frame = self._preprocess(reduce(np.maximum, screens))
        self.frames = [*(self.frames[1:] or [frame] * spec.stack), frame]
        self._edited.push(self.moves, self._redrawn(moments, len(screens)), self.frames[1:], self.vectors)
        return reward

    def _redrawn(self, moments: list[Moment], screens: int) -> dict[Hashable, Redrawn]:
        if not moments:
            return {}
        now = self._ale.cloneState(include_rng=True)
        drawn = {}
        for key, move in self.moves.items():
            for edit in move.edits:
                drawn[key] = self._frame_under(edit, move.others, moments, screens)
                if not drawn[key].failure:
                    break
        self._ale.restoreState(now)
        return drawn

    def _frame_under(self, edit: Edit, others: Sequence[Place], moments: list[Moment], screens: int) -> Redrawn:
        """Draw each screen anew from the true moment just before it, so that the rest of the game cannot react."""
        length = len(moments) - screens + 1
        drawn = []
        for start in range(screens):
            outcome = redraw(self._ale, self.spec.rom, moments[start : start + length], edit, others)
            if outcome.failure:
                return Redrawn((), self.vectors, outcome.failure)
            drawn.append(self._read_screen())
        return Redrawn([self._preprocess(reduce(np.maximum, drawn))], self.vectors, *outcome)


def frame_size_of(spec: AtariSettings) -> int | tuple[int, ...]:
    """Return the size of what the user's own `preprocess` function returns."""
    ale, fresh = _borrow_emulator(spec.rom)
    _spare[spec.rom].append((ale, fresh))
    sides = np.shape(resolve(str(spec.preprocess))(ale.getScreenRGB()))
    if len(sides) != 2:
        raise InputError(f"{spec.preprocess} returned shape {sides}; it must return one grey frame, such as (84, 84)")
    return sides[0] if sides[0] == sides[1] else sides
