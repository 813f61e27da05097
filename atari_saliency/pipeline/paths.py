"""Where a study keeps the files that belong to no one test. All stages run in the study's folder."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # A stage reads these paths before NumPy may load.
    from atari_saliency.evaluation.results import ResultName

PARAMS = Path("params.yaml")
DAG = Path("dvc.yaml")
SCRIPTS = Path("stages")
PRETRAINED = Path("models/pretrained")
PUBLISHED = Path("docs/results")
CHECKED = Path("data/checked")
PROBED = Path("data/probes")
VERDICT = Path("metrics/verdict.json")
VERDICT_TEXT = Path("metrics/verdict.txt")
REPORT = Path("plots/report.html")
FIGURES = Path("plots/figures")
PLOT_TEMPLATES = Path("plots/templates")
TIMINGS = Path("timings")
"""No stage depends on it and git ignores it: it differs from run to run."""
RECORDINGS = Path("data/recordings")
BASELINES = Path("data/baselines")
MAPS = Path("data/maps")
EXAMPLES = Path("data/examples")
ASSESSED_EXAMPLES = "examples.npz"
MADE = {"games": Path("data/rows"), "assessments": Path("data/assessments")}
"""By a kind of result's FOLDER, where its stages write it. The verdict copies it to metrics/ for git."""
OVERLAYS = Path("plots/saliency")
DELETED = Path("plots/deleted")
CURVES = Path("plots/deletion")


def is_temporary_experiment() -> bool:
    """Say whether we run in a copy that `dvc exp` has made."""
    return ".dvc/tmp/exps/" in Path.cwd().as_posix()


def published_runs(folder: Path = PUBLISHED) -> list[Path]:
    """Return the folders of the runs that are published under `folder`."""
    return [file.parent for file in sorted(folder.glob(f"*/{PARAMS}"))]


def probe(agent: str, method: str) -> Path:
    """Return the file with a user's method's probe on one agent."""
    return PROBED / agent / f"{method}.txt"


def agent(name: str) -> Path:
    """Return an agent's folder."""
    return Path("models", name)


def training_curves(name: str) -> tuple[Path, Path]:
    """Return the learning curve that git keeps, and its copy in DVC's cache.

    `dvc push` leaves out what git keeps, and the run cache cannot restore a stage without all of its outputs. The copy
    has the same bytes, and so puts the curve on the remote.
    """
    curve = Path("plots/training", f"{name}.csv")
    return curve, Path("data", curve)


def training_facts(name: str) -> Path:
    """Return the file that says how long a training took."""
    return TIMINGS / f"{name}.json"


def key(stage: str) -> Path:
    """Return the file into which `check` writes this stage's key."""
    return CHECKED / f"{stage}.json"


def made(name: "ResultName") -> Path:
    """Return the file into which a stage writes this result."""
    return MADE[name.kind.FOLDER] / name.agent / f"{name.method}.json"


def kept(name: "ResultName", folder: Path = VERDICT.parent) -> Path:
    """Return the result's file under metrics/, or in a published run's folder."""
    return folder / name.kind.FOLDER / name.agent / f"{name.method}.json"


def recorded(agent: str) -> tuple[Path, Path, Path]:
    """Return the files of the agent's recording, of its episodes' starts, and of its baselines."""
    return RECORDINGS / f"{agent}.npz", Path("data/starts", f"{agent}.npz"), BASELINES / f"{agent}.json"


def maps(agent: str, method: str) -> Path:
    """Return the file of a method's maps of the recording."""
    return MAPS / agent / f"{method}.npz"


def examples(agent: str, method: str) -> Path:
    """Return the file of what the agent saw after closed-loop deletion."""
    return EXAMPLES / agent / f"{method}.npz"


def seconds(name: "ResultName") -> Path:
    """Return the file that says how long one of this result's maps took. No method's name begins with an underscore."""
    return TIMINGS / name.agent / ("_assessed" if name.kind.FOLDER == "assessments" else "") / f"{name.method}.json"
