"""The training loop: progress, evaluation, curves and checkpoints around either algorithm."""

import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np
from filelock import FileLock, Timeout
from tqdm import tqdm

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.agents.storage import AgentFiles
from atari_saliency.core.code import files_digest, library_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest, fingerprint, read_csv, remove, replacing, write_csv
from atari_saliency.core.migrations import LATER_GAME_KEYS, without_later_keys
from atari_saliency.core.own_code import is_module, own_files
from atari_saliency.core.runtime import tf
from atari_saliency.core.seeds import derived_seed
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import random_frames
from atari_saliency.environments.rollout import Trajectory, distinct_episodes
from atari_saliency.environments.rules import Rules
from atari_saliency.jobs.job import Job, Workflow, result_of
from atari_saliency.jobs.store import TRAININGS
from atari_saliency.training.actor_critic import ActorCritic
from atari_saliency.training.double_dqn import DoubleDqn
from atari_saliency.training.learner import CHECKPOINT, Learner, read_checkpoint
from atari_saliency.training.recipes import AnyRecipe, DoubleDqnRecipe

CHECKPOINT_SECONDS = 300
POINTS_PER_EVALUATION = 10
CURVE_COLUMNS = ("step", "score", "loss", "evaluation")


class CurvePoint(TypedDict):
    """One point of the learning curve."""

    step: int
    score: float | None
    loss: float
    evaluation: float | None


@dataclass
class Progress:
    """What a training has reached so far."""

    curve: list[Mapping[str, object]] = field(default_factory=list)
    best_step: int = 0
    best_score: float | None = None
    seconds: float = 0.0
    commits: list[str] = field(default_factory=list)


@dataclass
class Training:
    """One run, from nothing or from the agent folder `start`. Its resume files lie under `checkpoints`."""

    game: AtariSpec
    recipe: AnyRecipe
    checkpoints: Path
    start: Path | None = None
    declared: Sequence[Path] = ()
    """The files that the user listed for the preprocessing."""
    name: str = "the agent"
    line: int = 0
    """Of the terminal, for its progress bar."""

    def __post_init__(self) -> None:
        self.params = {"game": self.game.plain(), "training": self.recipe.plain()}
        self.start_card = storage.read_card(self.start) if self.start else {"step": 0, "runs": [], "checksum": None}
        self.first_step: int = self.start_card["step"]
        params = without_later_keys(self.params, {"game": LATER_GAME_KEYS})
        self.of_params = fingerprint([params, self.start_card["checksum"]])
        self.own_frames = None
        """A digest of what the user's own preprocessing gives, which stands for any file that it opens."""
        self._own_modules = {}
        if self.game.own_entries:
            self.own_frames = array_digest(random_frames(self.game, 64))
            users_files = own_files(self.game.own_entries)
            self._own_modules = {label: digest for label, digest in users_files.items() if is_module(label)}
        self.folder = self.checkpoints / self.key_under(library_digest(__name__))

    def key_under(self, trainer: str) -> str:
        """Return the name of the training's folder, given the digest of the trainer's code."""
        of_code = fingerprint([trainer, self._own_modules, files_digest(self.declared), self.own_frames])
        return f"{self.of_params}-{of_code}"

    @property
    def has_checkpoint(self) -> bool:
        """Whether an unfinished run can be resumed."""
        return (self.folder / CHECKPOINT).exists()

    def run(self, out: Path) -> None:
        """Train to the end and write the best checkpoint to `out`. Ctrl-C and SIGTERM save first."""
        if not self.has_checkpoint:
            for other in self.checkpoints.glob(f"{self.of_params}*/{CHECKPOINT}"):
                print(f"Starting anew: the checkpoint in {other.parent} has these params, but was made by other code.")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.folder / "lock", timeout=0):
                self._train()
                self.export(out)
        except Timeout:
            raise InputError(f"this training is already running in {self.folder}; wait for it or stop it") from None

    def discard_checkpoint(self) -> None:
        """Free the space of a training whose result is safe. TensorBoard's curves stay."""
        for large in self.folder.glob("*"):
            if large.name != "tensorboard":
                remove(large)

    def export(self, out: Path) -> None:
        """Write the best checkpoint so far as an agent folder, scored on seeds that did not choose it."""
        facts, _ = read_checkpoint(self.folder)
        progress = Progress(**facts["progress"])
        if progress.best_score is None:
            raise InputError("this training has not reached its first evaluation; let it run longer")
        run = {
            "params": self.params,
            "commits": progress.commits,
            "first_step": self.first_step,
            "last_step": facts["step"],
            "core_hours": round(progress.seconds / 3600, 2),
        }
        with replacing(out) as folder:
            shutil.copytree(self._best_folder(progress), folder)
            for kept in storage.checkpoint_folders(self.folder):
                if int(kept.name) <= facts["step"]:
                    shutil.copytree(kept, folder / storage.CHECKPOINTS / kept.name)
            results = self._play(folder, "score", self.recipe.score_games)
            scores = [result.episode_return for result in results]
            score = {"mean": round(float(np.mean(scores)), 1), "distinct_games": distinct_episodes(results)}
            runs = [*self.start_card["runs"], run]
            storage.write_card(folder, step=progress.best_step, score={**score, "scores": scores}, runs=runs)
            write_csv(folder / storage.CURVE, CURVE_COLUMNS, progress.curve)

    def _train(self) -> None:
        recipe = self.recipe
        clock = time.process_time()
        learner, progress = self._begin()
        clock -= progress.seconds
        left = max(0, recipe.steps - learner.step)
        hours = recipe.hours(left)
        print(f"Training {self.name} for {left:,} steps: about {hours:.1f} hours on one core. Ctrl-C saves and stops.")
        print(f"Curves: tensorboard --logdir '{self.folder / 'tensorboard'}'", flush=True)
        board = tf.summary.create_file_writer(str(self.folder / "tensorboard"))
        point_every = max(1, recipe.evaluate_every // POINTS_PER_EVALUATION)
        saved_at = time.monotonic()
        bar = tqdm(
            desc=self.name,
            position=self.line,
            total=recipe.steps,
            initial=learner.step,
            unit="step",
            unit_scale=True,
            mininterval=2,
            smoothing=0.05,
        )
        with bar, _stop_requests() as stops:
            while not self._finished(learner, progress):
                before = learner.step
                learner.advance()
                bar.update(learner.step - before)
                evaluate = learner.step // recipe.evaluate_every > before // recipe.evaluate_every
                evaluate |= learner.step >= recipe.steps
                if recipe.keep_every and learner.step // recipe.keep_every > before // recipe.keep_every:
                    self._keep(learner)
                if evaluate or learner.step // point_every > before // point_every:
                    point = self._curve_point(learner, progress, evaluate)
                    bar.set_postfix(score=point["score"], best_evaluation=progress.best_score, refresh=False)
                    with board.as_default(learner.step):
                        for key, value in point.items():
                            if key != "step" and value is not None:
                                tf.summary.scalar(key, value)
                if evaluate or stops or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    progress.seconds = time.process_time() - clock
                    saved_at = time.monotonic()
                    self._save(learner, progress)
                    board.flush()
                    if stops:
                        raise KeyboardInterrupt

    def _begin(self) -> tuple[Learner, Progress]:
        graph = storage.read_graph(self.start) if self.start else None
        step = self.first_step
        learner: Learner
        if isinstance(self.recipe, DoubleDqnRecipe):
            learner = DoubleDqn(self.game, self.recipe, graph, step)
        else:
            learner = ActorCritic(self.game, self.recipe, graph, step)
        progress = Progress(**learner.resume(self.folder)) if self.has_checkpoint else Progress()
        if (commit := _commit()) and commit not in progress.commits:
            progress.commits.append(commit)
        if self.start and not self.has_checkpoint:
            progress.curve = [row for row in read_csv(self.start / storage.CURVE) if int(row["step"]) <= step]
            # The starting weights compete too, so that continuing never gives a worse agent.
            self._evaluate(learner, progress)
            self._save(learner, progress)
        return learner, progress

    def _finished(self, learner: Learner, progress: Progress) -> bool:
        enough, best = self.recipe.stop_at_score, progress.best_score
        return learner.step >= self.recipe.steps or (enough is not None and best is not None and best >= enough)

    def _curve_point(self, learner: Learner, progress: Progress, evaluate: bool) -> CurvePoint:
        score = round(float(np.mean(learner.arena.finished)), 2) if learner.arena.finished else None
        evaluation = self._evaluate(learner, progress) if evaluate else None
        point = CurvePoint(step=learner.step, score=score, loss=learner.loss, evaluation=evaluation)
        progress.curve.append(point)
        return point

    def _evaluate(self, learner: Learner, progress: Progress) -> float:
        """Score the weights as they would ship, in float16, and keep them if they are the best so far."""
        candidate = self.folder / f"best-{learner.step}"
        storage.write_graph(candidate, learner.spec, learner.graph(), np.float16)
        score = float(
            np.mean(
                [
                    episode.episode_return
                    for episode in self._play(candidate, "evaluation", self.recipe.evaluation_games)
                ]
            )
        )
        if progress.best_score is None or score >= progress.best_score:
            progress.best_step, progress.best_score = learner.step, score
        return score

    def _keep(self, learner: Learner) -> None:
        with replacing(self.folder / storage.CHECKPOINTS / str(learner.step)) as folder:
            storage.write_graph(folder, learner.spec, learner.graph(), np.float16)
            storage.write_card(folder, step=learner.step)

    def _play(self, folder: Path, purpose: str, games: int) -> list[Trajectory]:
        agent = Agent.from_graph(storage.read_description(folder)[0], storage.read_graph(folder))
        seeds = [derived_seed(self.recipe.seed, purpose, index) for index in range(games)]
        return play(agent, Rules(step_limit=self.recipe.evaluation_steps), seeds)

    def _best_folder(self, progress: Progress) -> Path:
        return self.folder / f"best-{progress.best_step}"

    def _save(self, learner: Learner, progress: Progress) -> None:
        learner.save(self.folder, asdict(progress))
        write_csv(self.folder / storage.CURVE, CURVE_COLUMNS, progress.curve)
        for outdated in {*self.folder.glob("best-*"), *self.folder.glob(".partial-*")} - {self._best_folder(progress)}:
            remove(outdated)


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that the loop stops between two updates."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda number, _: received.append(number)) for number in numbers]
    try:
        yield received
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)


def _commit() -> str:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@dataclass(frozen=True)
class TrainAgent(Job[AgentFiles]):
    """Trains an agent, or resumes its training, and returns the files of its folder."""

    training: Training = field(compare=False)
    fingerprint: str
    """The training's own key, of its params, its start and its code."""

    cache_folder = TRAININGS
    urgent = True
    may_run_torch = False

    @classmethod
    def of(cls, training: Training) -> "TrainAgent":
        return cls(training, training.folder.name)

    @property
    def seconds(self) -> float:
        return 3600 * self.training.recipe.hours(self.training.recipe.steps - self.training.first_step)

    @property
    def memory(self) -> int:
        return self.training.recipe.memory(self.training.game)

    def run(self) -> AgentFiles:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "agent")
            self.training.run(folder)
            return AgentFiles.of(folder)


def train_agent(training: Training) -> Workflow[AgentFiles]:
    """Train an agent, and free its checkpoint once the result is in the store."""
    files = yield from result_of(TrainAgent.of(training))
    # Only now does the store hold the result.
    training.discard_checkpoint()
    return files
