"""The twin test at a glance: a marked state, and both twins' maps of it side by side."""

import numpy as np
from PIL import Image

from atari_saliency.report.pictures import Panel, backdrop, overlay, sheet
from atari_saliency.results.twin_examples import AssessmentExamples, TwinExample

OUTLINES = ((0, 220, 130), (255, 64, 192))
"""Of the first mark and of the second."""
ZOOM = 2
KEY = "Twin 1 acts on the green mark, twin 2 on the pink one. A true map is orange in its own twin's box alone."


def outlined(image: np.ndarray, boxes: np.ndarray, marks: tuple[int, ...]) -> np.ndarray:
    """Enlarged, so that the thin outlines hide little."""
    image = image.repeat(ZOOM, 0).repeat(ZOOM, 1)
    for mark in marks:
        for top, left, bottom, right in np.minimum(boxes[mark] * ZOOM, np.tile(image.shape[:2], 2)):
            image[[top, bottom - 1], left:right] = OUTLINES[mark]
            image[top:bottom, [left, right - 1]] = OUTLINES[mark]
    return image


def marked_state(example: TwinExample) -> np.ndarray:
    return outlined(backdrop(example.observation)[..., None].repeat(3, -1), example.boxes, (0, 1))


def twin_map(example: TwinExample, method: str, twin: int) -> np.ndarray:
    return outlined(overlay(example.observation, example.maps[method][twin]), example.boxes, (twin,))


def plants_of_method(title: str, examples: AssessmentExamples, method: str) -> Image.Image | None:
    """A column for each plant. None if the method has no maps of twins."""
    shown = {plant: example for plant, example in examples.twins.items() if method in example.maps}
    rows: list[list[Panel]] = [[(f"{plant}: the marked state", marked_state(each)) for plant, each in shown.items()]]
    for twin in range(2):
        rows.append([(f"twin {twin + 1}'s map", twin_map(each, method, twin)) for each in shown.values()])
    return sheet(rows, title, KEY) if shown else None


def methods_on_plant(title: str, example: TwinExample, methods: list[str]) -> Image.Image:
    """A column for each method."""
    rows: list[list[Panel]] = []
    for twin in range(2):
        state = outlined(backdrop(example.observation)[..., None].repeat(3, -1), example.boxes, (twin,))
        rows.append(
            [
                (f"twin {twin + 1} acts on this mark", state),
                *((name, twin_map(example, name, twin)) for name in methods),
            ]
        )
    return sheet(rows, title, KEY)
