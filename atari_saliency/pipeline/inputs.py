"""Read what earlier stages wrote, refusing files that belong to another agent or recording."""

from atari_saliency.agents import storage
from atari_saliency.evaluation.trials.recording import Maps, Recording
from atari_saliency.files import checksum
from atari_saliency.pipeline import paths


def read_recording(agent: str) -> Recording:
    return Recording.read(paths.recording(agent), storage.read_card(paths.agent(agent))["checksum"])


def read_maps(agent: str, method: str) -> Maps:
    return Maps.read(paths.maps(agent, method), checksum(paths.recording(agent)))
