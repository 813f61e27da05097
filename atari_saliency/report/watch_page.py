"""A watched game as a page, and in words."""

from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np
from scipy.special import softmax

from atari_saliency.core.settings import Json
from atari_saliency.presentation import pictures, strips
from atari_saliency.presentation.phrases import counted, some_of
from atari_saliency.report.glossary import about_method
from atari_saliency.report.templates import rendered
from atari_saliency.results.watched import MOST_SHOWN_STEPS, Course, Outcome, Viewing, WhatIf

STRIP_LENGTH = 32
ENDINGS = {"over": "", "idle": " It was stopped after a long time without a reward.", "limit": " It was cut short."}


def _losses(steps: Sequence[int]) -> str:
    if not steps:
        return "loses no life"
    return f"loses a life at step{'s' * (len(steps) > 1)} {some_of(list(map(str, steps)), 12)}"


def _outcome(outcome: Outcome) -> str:
    return f"scores {outcome.score:g} and {_losses(outcome.lost_lives)}"


def what_if_sentence(what_if: WhatIf) -> str:
    return (
        f"From step {what_if.start}, with {what_if.change}: in {counted(what_if.steps, 'step')} the agent "
        f"{_outcome(what_if.outcome)}. As played, it {_outcome(what_if.original)}."
    )


def summary(viewing: Viewing) -> list[str]:
    course = viewing.course
    opening = "with random actions in its opening" if viewing.random_actions else "with no random actions"
    lives = f" It {_losses(course.lost_lives.tolist())}." if len(course.lost_lives) else ""
    game = f"{viewing.title}: {course.rewards.sum():g} points in {counted(len(course), 'step')}, {opening}."
    maps = (
        f" Only {len(viewing.explained):,} steps get maps at a time, so these end at step {viewing.explained[-1]}; "
        "choose `steps` for later ones."
    ) * (not viewing.has_all_maps)
    return [game + lives + ENDINGS[course.end] + maps, *map(what_if_sentence, viewing.what_ifs)]


def backdrop_of(viewing: Viewing, course: Course, index: int) -> np.ndarray:
    """The screen in colour, if we know where the agent's frame lies on it. Else that frame."""
    if viewing.lines:
        return course.colour[index]
    return pictures.backdrop(course.observations[index])[..., None].repeat(3, -1)


def _strips(
    encode: Callable[[Iterable[np.ndarray]], str],
    image: Callable[[int], np.ndarray],
    count: int,
    kept: Container[int] | None = None,
) -> Json:
    """Browsers cannot show one image as tall as a whole game. `kept` holds the numbers of the strips to make."""
    parts: Sequence[range] = [range(start, min(start + STRIP_LENGTH, count)) for start in range(0, count, STRIP_LENGTH)]
    addresses = [
        encode(map(image, part)) if kept is None or number in kept else None for number, part in enumerate(parts)
    ]
    return {"count": count, "length": STRIP_LENGTH, "addresses": addresses}


def _figures(values: np.ndarray) -> list[float]:
    return values.astype(float).round(3).tolist()


def _kept_strips(viewing: Viewing, course: Course) -> set[int] | None:
    """Of a long game, the page has the screens of the steps with maps and of the what-ifs alone."""
    if len(course) <= MOST_SHOWN_STEPS:
        return None
    compared = [step for each in viewing.what_ifs for step in range(each.start, each.start + each.steps)]
    return {step // STRIP_LENGTH for step in (*viewing.explained.tolist(), *compared)}


def _course(viewing: Viewing, course: Course) -> Json:
    kept = _kept_strips(viewing, course)
    return {
        "start": int(course.steps[0]),
        "screens": _strips(strips.of_frames, course.colour.__getitem__, len(course), kept),
        "ownFrames": None
        if viewing.lines
        else _strips(strips.of_frames, lambda index: backdrop_of(viewing, course, index)[..., 0], len(course), kept),
        "scores": _figures(softmax(course.scores, axis=-1) if viewing.samples else course.scores),
        "values": _figures(course.values),
        "rewards": _figures(course.rewards),
        "lives": course.lives.tolist(),
        "chosen": course.chosen.tolist(),
        "played": course.played.tolist(),
    }


def _method(name: str, maps: np.ndarray) -> Json:
    scales = pictures.scales(maps)
    return {
        "name": name,
        "about": about_method(
            name.removesuffix("_centred"), {"output": "centred"} if name.endswith("_centred") else {}
        ),
        "layers": _strips(strips.of_maps, maps.__getitem__, len(maps)),
        "gains": _figures(scales / pictures.steady_scale(scales)),
    }


def _what_if(viewing: Viewing, what_if: WhatIf) -> Json:
    masks = list(what_if.deleted.values())
    return {
        **_course(viewing, what_if.course),
        "steps": what_if.steps,
        "change": what_if.change,
        "deleted": _strips(strips.of_masks, masks.__getitem__, len(masks)),
    }


def page_of(viewing: Viewing) -> str:
    course = viewing.course
    height = course.colour.shape[0]
    top, bottom = viewing.lines or (0, height)
    data = {
        "actions": viewing.action_names,
        "samples": viewing.samples,
        "view": {"top": top / height, "height": (bottom - top) / height},
        "game": _course(viewing, course),
        "explained": viewing.explained.tolist(),
        "methods": [_method(name, maps) for name, maps in viewing.maps.items()],
        "whatIfs": [_what_if(viewing, each) for each in viewing.what_ifs],
    }
    game, *what_ifs = summary(viewing)
    return rendered(
        "watch.html", viewing=viewing, game=game.removeprefix(f"{viewing.title}: "), what_ifs=what_ifs, data=data
    )
