"""A watched episode in words."""

from collections.abc import Sequence

from atari_saliency.core.phrases import counted, some_of
from atari_saliency.watching.episode import Outcome, Setback, Viewing, WhatIf

ENDINGS = {"over": "", "idle": " It was stopped after a long time without a reward.", "limit": " It was cut short."}
MOST_TOLD = 12


def _points(points: float) -> str:
    return f"{round(points, 2):g} {'point' if abs(points) == 1 else 'points'}"


def _losses(steps: Sequence[int]) -> str:
    if not steps:
        return "loses no life"
    return f"loses a life at {'steps' if len(steps) > 1 else 'step'} {some_of(list(map(str, steps)), MOST_TOLD)}"


def _outcome(outcome: Outcome, has_lives: bool) -> str:
    lives = f" and {_losses(outcome.lost_lives)}" if has_lives else ""
    ending = f", and the game ends at step {outcome.ended}" if outcome.ended is not None else ""
    return f"scores {round(outcome.score, 2):g}{lives}{ending}"


def what_if_sentence(viewing: Viewing, what_if: WhatIf) -> str:
    changed, original = (_outcome(each, viewing.episode.has_lives) for each in (what_if.outcome, what_if.original))
    return (
        f"From step {what_if.start}, with {what_if.change}: in {counted(what_if.steps, 'step')} the agent {changed}. "
        f"As played, it {original}."
    )


def setback_sentence(viewing: Viewing, setback: Setback) -> str:
    episode, environment = viewing.episode, viewing.environment
    lost = "a life" if setback.step in episode.lost_lives else _points(-float(episode.rewards[setback.step]))
    opening = f"At step {setback.step} it loses {lost}."
    if not environment.repeats_itself:
        return f"{opening} No last chance was sought, since this environment does not repeat itself."
    if setback.action is None or setback.hold is None:
        text = f"{opening} We found no brief action that avoids it."
        if setback.last_active < setback.step - 1:
            text += f" After step {setback.last_active} no action has any effect."
        return text
    rescue = environment.action_text(environment.action_of(setback.action))
    chance = "Its last chance" if setback.is_last else "The last chance that we found"
    return (
        f"{opening} {chance} was step {setback.last_chance}, where it played "
        f"{environment.action_text(episode.played[setback.moment])}: {rescue} for {counted(setback.hold, 'step')} "
        "avoids it."
    )


def episode_sentence(viewing: Viewing) -> str:
    episode = viewing.episode
    opening = "with random actions in its opening" if viewing.random_actions else "with no random actions"
    lives = f" It {_losses(episode.lost_lives.tolist())}." if len(episode.lost_lives) else ""
    environment = f"{_points(float(episode.rewards.sum()))} in {counted(len(episode), 'step')}, {opening}."
    text = environment + lives + ENDINGS[episode.end]
    if not viewing.has_all_maps:
        text += (
            f" Only {len(viewing.explained):,} steps get maps at a time, so these end at step "
            f"{viewing.explained[-1]}; choose `steps` for later ones."
        )
    return text


def summary(viewing: Viewing) -> list[str]:
    further = len(viewing.setbacks) - MOST_TOLD
    lines = [f"{viewing.title}: {episode_sentence(viewing)}"]
    lines += [setback_sentence(viewing, setback) for setback in viewing.setbacks[:MOST_TOLD]]
    if further > 0:
        lines.append(f"The page has {counted(further, 'more setback')}.")
    return lines + [what_if_sentence(viewing, what_if) for what_if in viewing.what_ifs]
