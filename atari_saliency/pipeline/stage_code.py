"""The library code that each stage depends on, from the import graph.

A stage runs some thirty files, and DVC slows down with every dependency that it tracks. So `check` writes one
digest for each stage to depend on. That also works for an installed library, whose files DVC cannot watch.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from atari_saliency.core.code import files_digest, library_files
from atari_saliency.core.files import files_in
from atari_saliency.core.locations import LIBRARY, TEMPLATE
from atari_saliency.experiments.shipped import FOLDER as SHIPPED
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params

MEASURED_BY = {
    "train": ("experiments.trained_agent",),
    "import": ("experiments.imported_agent",),
    "record": ("experiments.probes", "experiments.recording", "experiments.baselines"),
    "saliency": ("experiments.probes", "experiments.fitting", "experiments.maps"),
    "deletion": ("experiments.probes", "experiments.deletion", "experiments.offline", "experiments.pointing"),
    "assess": ("experiments.probes", "experiments.assessment"),
    "verdict": ("pipeline.stages.verdict",),
}
"""The modules that do each kind of stage's work. All else follows from their imports."""
ORCHESTRATED = ("record", "saliency", "deletion", "assess")


def has_own_library() -> bool:
    """Whether the study is a checkout of the library."""
    return Path(LIBRARY.name, "__init__.py").is_file()


@dataclass(frozen=True)
class StageCode:
    digest_file: Path
    files: list[Path]
    """Inside the library."""
    method_files: list[Path]

    @classmethod
    def of(cls, kind: str, params: Params, method: str | None = None) -> "StageCode":
        method_modules = params.method(method).modules if method else []
        files = library_files(*(f"{LIBRARY.name}.{module}" for module in MEASURED_BY[kind]), *method_modules)
        if kind in ORCHESTRATED:
            # It imports every experiment, so its imports are not followed.
            files.append(Path("study.py"))
        if kind == "verdict":
            files += [file.relative_to(LIBRARY) for file in files_in(LIBRARY / "report/assets")]
        own = [file for file in files if ".".join([LIBRARY.name, *file.with_suffix("").parts]) in method_modules]
        return cls(paths.stage_code(kind, method), files, own)

    @property
    def digest(self) -> bytes:
        return f"{files_digest(LIBRARY / file for file in self.files)}\n".encode()

    @property
    def dependencies(self) -> list[Path]:
        """In a checkout also the packages that it needs whole and its method's file, for `dvc status` to name."""
        if not has_own_library():
            return [self.digest_file]
        packages = dict.fromkeys(Path(file.parts[0]) for file in self.files if len(file.parts) > 1)
        whole = [package for package in packages if self._needs_all_of(package)]
        return [self.digest_file, *(LIBRARY.name / path for path in (*whole, *self.method_files))]

    def _needs_all_of(self, package: Path) -> bool:
        return _modules_in(package) <= set(self.files)


@cache
def _modules_in(package: Path) -> set[Path]:
    return {file.relative_to(LIBRARY) for file in (LIBRARY / package).rglob("*.py") if file.stem != "__init__"}


def _assessment_digest(params: Params, agent: str) -> bytes:
    """Of all the methods that the agent's one stage assesses, and of the shipped states and detectors."""
    methods = params.assessed_methods(agent)
    modules = [module for method in methods for module in params.method(method).modules]
    library = sorted({*StageCode.of("assess", params).files, *library_files(*modules)})
    return f"{files_digest([*(LIBRARY / file for file in library), SHIPPED, TEMPLATE / SHIPPED])}\n".encode()


def code_digests(params: Params) -> dict[Path, bytes]:
    """The contents of each digest's file."""
    codes = [StageCode.of(kind, params) for kind in ("train", "import", "record", "verdict")]
    codes += [StageCode.of(kind, params, method) for kind in ("saliency", "deletion") for method in params.methods]
    assessed = {
        paths.stage_code("assess", agent): _assessment_digest(params, agent) for agent in params.assessed_agents
    }
    return {code.digest_file: code.digest for code in codes} | assessed
