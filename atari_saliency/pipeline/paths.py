"""Where a study keeps its files. Paths are relative to the study's folder, in which all stages run."""

import os
from pathlib import Path

from platformdirs import user_cache_path

LIBRARY = Path(__file__).resolve().parents[1]
TEMPLATE = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent
"""The stages, presets and shipped agents: inside an installed wheel, or around the library in a checkout."""

PARAMS, DAG, LOCK = Path("params.yaml"), Path("dvc.yaml"), Path("dvc.lock")
CHECKED = Path("data/checked.txt")
PRETRAINED, PUBLISHED = Path("models/pretrained"), Path("docs/results")
RECORDINGS, BASELINES, MAPS, ROWS = (Path("data", name) for name in ("recordings", "baselines", "maps", "rows"))
GAMES = Path("metrics/games")
"""The verdict's committed copy of the rows. A stage with a committed plain output would lose its run cache."""
VERDICT, AUCS = Path("metrics/verdict.json"), Path("metrics/auc")
REPORT, FIGURES = Path("plots/report.html"), Path("plots/figures")
OVERVIEWS = {name: Path(f"plots/{name}.csv") for name in ("ranking", "curves", "offline", "random_player")}
PLOT_TEMPLATES = Path("plots/templates")


def store() -> Path:
    """Resume files lie outside the workspace, because DVC deletes a stage's outputs before it runs."""
    return Path(os.environ.get("ATARI_SALIENCY_STORE") or user_cache_path("atari-saliency")).expanduser()


def published_runs() -> list[Path]:
    return [file.parent for file in sorted(PUBLISHED.glob(f"*/{PARAMS}"))]


def published_verdict(run: Path) -> Path:
    """The main study's verdict lies above its folder, as the one file to cite."""
    return (run.parent if run.name == "full" else run) / VERDICT.name


def agent(name: str) -> Path:
    return Path("models", name)


def training_curve(name: str) -> Path:
    return Path("plots/training", f"{name}.csv")


def recording(name: str) -> Path:
    return RECORDINGS / f"{name}.npz"


def starts(name: str) -> Path:
    return Path("data/starts", f"{name}.npz")


def baselines(name: str) -> Path:
    return BASELINES / f"{name}.json"


def maps(name: str, method: str) -> Path:
    return MAPS / name / f"{method}.npz"


def overlay(name: str, method: str, suffix: str) -> Path:
    return Path("plots/saliency", name, method + suffix)


def row(name: str, method: str, folder: Path = ROWS) -> Path:
    return folder / name / f"{method}.json"


def curve(name: str, method: str) -> Path:
    return Path("plots/deletion", name, f"{method}.csv")


def examples(name: str, method: str) -> Path:
    return Path("plots/deleted", name, f"{method}.png")


def seconds(name: str, method: str) -> Path:
    """No stage depends on it and git ignores it: it differs from run to run."""
    return Path("timings", name, f"{method}.json")
