"""Where a study keeps the files that belong to no one test. All stages run in the study's folder."""

from pathlib import Path

PARAMS = Path("params.yaml")
DAG = Path("dvc.yaml")
LOCK = Path("dvc.lock")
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


def is_temporary_experiment() -> bool:
    return ".dvc/tmp/exps/" in Path.cwd().as_posix()


def published_runs(folder: Path = PUBLISHED) -> list[Path]:
    return [file.parent for file in sorted(folder.glob(f"*/{PARAMS}"))]


def stage_params(stage: str, name: str) -> Path:
    return CHECKED / "params" / stage / f"{name}.json"


def stage_code(*names: str) -> Path:
    return CHECKED / "code" / f"{'/'.join(names)}.txt"


def probe(agent: str, method: str) -> Path:
    return PROBED / agent / f"{method}.txt"


def result(folder: Path, agent: str, method: str) -> Path:
    return folder / agent / f"{method}.json"


def agent(name: str) -> Path:
    return Path("models", name)


def training_curves(name: str) -> tuple[Path, Path]:
    """The one that git keeps, and a copy in DVC's cache.

    `dvc push` leaves out what git keeps, and the run cache cannot restore a stage without all of its outputs.
    The copy has the same bytes, and so puts the curve on the remote.
    """
    curve = Path("plots/training", f"{name}.csv")
    return curve, Path("data", curve)


def training_facts(name: str) -> Path:
    return TIMINGS / f"{name}.json"
