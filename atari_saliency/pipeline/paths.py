"""Where a study keeps its files. Paths are relative to the study's folder, in which all stages run."""

from pathlib import Path

PARAMS = Path("params.yaml")
DAG = Path("dvc.yaml")
LOCK = Path("dvc.lock")
SCRIPTS = Path("stages")
PRETRAINED = Path("models/pretrained")
PUBLISHED = Path("docs/results")

CHECKED = Path("data/checked")
RECORDINGS = Path("data/recordings")
BASELINES = Path("data/baselines")
MAPS = Path("data/maps")
ROWS = Path("data/rows")
EXAMPLES = Path("data/examples")
ASSESSMENTS = Path("data/assessments")

GAMES = Path("metrics/games")
"""The verdict's committed copy of the rows. A stage with a committed plain output would lose its run cache."""
VERDICT = Path("metrics/verdict.json")
VERDICT_TEXT = Path("metrics/verdict.txt")
ASSESSED = Path("metrics/assessments")
"""The verdict's committed copy of the assessments."""
AUCS = Path("metrics/auc")
TRUST = Path("metrics/trust")
TWINS = Path("plots/twins")
TRUST_OVERVIEWS = {name: Path(f"plots/{name}.csv") for name in ("trust", "twins_and_decisions", "decisions")}
REPORT = Path("plots/report.html")
FIGURES = Path("plots/figures")
OVERLAYS = Path("plots/saliency")
DELETED = Path("plots/deleted")
CURVES = Path("plots/deletion")
OVERVIEWS = {name: Path(f"plots/{name}.csv") for name in ("ranking", "curves", "offline", "random_player")}
PLOT_TEMPLATES = Path("plots/templates")
TIMINGS = Path("timings")
"""No stage depends on it and git ignores it: it differs from run to run."""


def published_runs(folder: Path = PUBLISHED) -> list[Path]:
    return [file.parent for file in sorted(folder.glob(f"*/{PARAMS}"))]


def published_verdict(run: Path) -> Path:
    """The main study's verdict lies above its folder, as the one file to cite."""
    return (run.parent if run.name == "full" else run) / VERDICT.name


def stage_params(stage: str, name: str) -> Path:
    return CHECKED / "params" / stage / f"{name}.json"


def stage_code(stage: str, method: str | None) -> Path:
    return CHECKED / "code" / (f"{stage}/{method}.txt" if method else f"{stage}.txt")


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


def recording(name: str) -> Path:
    return RECORDINGS / f"{name}.npz"


def starts(name: str) -> Path:
    return Path("data/starts", f"{name}.npz")


def baselines(name: str) -> Path:
    return BASELINES / f"{name}.json"


def maps(name: str, method: str) -> Path:
    return MAPS / name / f"{method}.npz"


def row(name: str, method: str, folder: Path = ROWS) -> Path:
    return folder / name / f"{method}.json"


def examples(name: str, method: str) -> Path:
    return EXAMPLES / name / f"{method}.npz"


def assessment(name: str, method: str, folder: Path = ASSESSMENTS) -> Path:
    return folder / name / f"{method}.json"


def assessment_examples(name: str, folder: Path = ASSESSMENTS) -> Path:
    return folder / name / "examples.npz"


def assessment_seconds(name: str) -> Path:
    """No method's name begins with an underscore."""
    return TIMINGS / name / "_assessed.json"


def seconds(name: str, method: str) -> Path:
    return TIMINGS / name / f"{method}.json"
