"""Where a study keeps the files of closed-loop deletion."""

from pathlib import Path

from atari_saliency.pipeline.paths import TIMINGS

RECORDINGS = Path("data/recordings")
BASELINES = Path("data/baselines")
MAPS = Path("data/maps")
RESULTS = Path("data/rows")
EXAMPLES = Path("data/examples")
OVERLAYS = Path("plots/saliency")
DELETED = Path("plots/deleted")
CURVES = Path("plots/deletion")


def recording(agent: str) -> Path:
    return RECORDINGS / f"{agent}.npz"


def starts(agent: str) -> Path:
    return Path("data/starts", f"{agent}.npz")


def baselines(agent: str) -> Path:
    return BASELINES / f"{agent}.json"


def maps(agent: str, method: str) -> Path:
    return MAPS / agent / f"{method}.npz"


def result(agent: str, method: str) -> Path:
    return RESULTS / agent / f"{method}.json"


def examples(agent: str, method: str) -> Path:
    return EXAMPLES / agent / f"{method}.npz"


def seconds(agent: str, method: str) -> Path:
    return TIMINGS / agent / f"{method}.json"
