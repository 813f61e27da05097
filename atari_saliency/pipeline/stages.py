"""What a stage is. dvc.yaml is written from these descriptions, and `atari-saliency run` carries out the same ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from atari_saliency.jobs.job import Workflow
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params

ITEM = "${item}"
"""Stands for the agent in a group of stages."""


@dataclass(frozen=True)
class StageOutput:
    """A file or folder that a stage writes."""

    path: Path
    section: str = "outs"
    """The section of the stage in dvc.yaml that lists it."""
    committed: bool = False
    """Git keeps it, and not DVC's cache. A stage with such a plain output loses its run cache."""
    options: Mapping[str, str] = field(default_factory=dict)


def plot(path: Path, template: str, x: str, y: str, **more: str) -> StageOutput:
    """Return an output that `dvc plots show` draws with this template."""
    options = {"template": (paths.PLOT_TEMPLATES / f"{template}.json").as_posix(), "x": x, "y": y, **more}
    return StageOutput(path, "plots", committed=True, options=options)


@dataclass(frozen=True)
class Stage:
    """A stage of dvc.yaml, or a group with one for each of `agents`."""

    name: str
    command: tuple[str, ...]
    """The name of its script in stages/, and the arguments."""
    deps: Sequence[Path]
    outs: Sequence[StageOutput]
    key: Callable[..., object] | None = None
    """Gives the params and a digest of the code that decide the outputs; in a group, for the agent that it is given.

    `check` writes that into a file, on which the stage depends. DVC itself slows down with every file that it tracks,
    cannot watch an installed library, takes a comment for a change, and misses a key that is added to params.yaml.
    """
    own_files: Sequence[Path] = ()
    """The dependencies that the user named."""
    params: Sequence[str] = ()
    agents: Sequence[str] | None = None
    """For a group, with one stage for each."""
    agents_param: str | None = None
    """The param that lists them. DVC then reads the list itself, so it can change without a new dvc.yaml."""
    always_changed: bool = False
    seconds: float = 0
    """A guess at the work that it does outside jobs, on the jobs' scale, for the progress bar."""

    @property
    def script(self) -> Path:
        """The script that DVC runs."""
        return paths.SCRIPTS / f"{self.command[0]}.py"

    @property
    def inputs(self) -> list[Path]:
        """All that it depends on."""
        name = self.name if self.agents is None else f"{self.name}@{ITEM}"
        return [self.script, *([paths.key(name)] if self.key else []), *self.deps, *self.own_files]

    def members(self) -> list["Stage"]:
        """Return the stages of a group, as DVC spells them out."""
        return [self] if self.agents is None else [self._for(agent) for agent in self.agents]

    def _for(self, agent: str) -> "Stage":
        def filled(path: Path) -> Path:
            return Path(path.as_posix().replace(ITEM, agent))

        return replace(
            self,
            name=f"{self.name}@{agent}",
            command=tuple(word.replace(ITEM, agent) for word in self.command),
            deps=list(map(filled, self.deps)),
            outs=[replace(output, path=filled(output.path)) for output in self.outs],
            key=self.key and partial(self.key, agent),
            agents=None,
        )


@dataclass(frozen=True)
class Running:
    """What a running stage is given."""

    params: Params
    cores: Callable[[], int] | None = None
    """Given where the stage runs by itself, as under `dvc repro`, and so has them all."""

    @property
    def is_alone(self) -> bool:
        """Whether the stage has its process to itself, as under `dvc repro`."""
        return self.cores is not None


Work = Callable[..., Workflow[str | None]]
"""`work(running, *arguments)` reads a stage's inputs and writes its outputs. It may return a note for the user."""
