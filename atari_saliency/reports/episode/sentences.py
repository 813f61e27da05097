"""A watched episode in words."""

from collections.abc import Sequence

from atari_saliency.core.phrases import counted, environment_title, some_of
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.environments.recordings.spec import RecordingSpec
from atari_saliency.reports.tables import table_text, terminal_answer
from atari_saliency.watching.episode import Outcome, RecordedEpisode, Setback, Viewing, WhatIf

ENDINGS = {
    "over": "the episode has ended",
    "idle": "the episode was stopped after a long time without a reward",
    "limit": "the episode was cut short",
}
MOST_TOLD = 12
A_LIFE = "a life"
LEGEND = {
    "step": "at which the setback comes",
    "loses": "what the setback costs",
    "last chance": "the last step that we found at which another action avoids it",
    "played": "the agent's action at that step",
    "rescue": "the action that avoids it, and how long it is held",
}


def _number(value: float) -> str:
    return f"{round(value, 2):g}"


def _losses(steps: Sequence[int]) -> str:
    if not steps:
        return "loses no life"
    return f"loses a life at {'steps' if len(steps) > 1 else 'step'} {some_of(list(map(str, steps)), MOST_TOLD)}"


def _outcome(outcome: Outcome, has_lives: bool) -> str:
    lives = f" and {_losses(outcome.lost_lives)}" if has_lives else ""
    ending = f", and the episode ends at step {outcome.ended}" if outcome.ended is not None else ""
    return f"earns {_number(outcome.score)}{lives}{ending}"


def what_if_sentence(viewing: Viewing, what_if: WhatIf) -> str:
    changed, original = (_outcome(each, viewing.episode.has_lives) for each in (what_if.outcome, what_if.original))
    return (
        f"From step {what_if.start}, with {what_if.change}: in {counted(what_if.steps, 'step')} the agent {changed}. "
        f"As played, it {original}."
    )


def _lost(episode: RecordedEpisode, setback: Setback) -> str:
    return A_LIFE if setback.step in episode.lost_lives else _number(-float(episode.rewards[setback.step]))


def setback_sentence(viewing: Viewing, setback: Setback) -> str:
    episode, environment = viewing.episode, viewing.environment
    lost = _lost(episode, setback)
    opening = f"At step {setback.step} it loses {lost}{'' if lost == A_LIFE else ' in reward'}."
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


def ending(episode: RecordedEpisode) -> str:
    """Say how the episode has ended, and with what return."""
    return f"{ENDINGS[episode.end]}, with a return of {_number(float(episode.rewards.sum()))}"


def title(agent: str, environment: EnvironmentSpec, seed: int) -> str:
    """Return the title of the page and of the film."""
    if environment.recorded_episodes:
        return f"{agent} on episode {seed} of {environment.name}"
    return f"{agent} plays {environment_title(environment.name)}, seed {seed}"


def _recording_sentence(viewing: Viewing) -> str:
    recordings, episode = viewing.environment, viewing.episode
    assert isinstance(recordings, RecordingSpec)
    length = recordings.recordings.lengths[episode.seed]
    text = f"The recording has {counted(length, 'step')}"
    if recordings.watched_steps < length:
        text += f", of which the first {recordings.watched_steps:,} are shown; `steps` chooses others"
    return f"{text}. The agent only looks at it, so there is no return, no setback and no what-if."


def episode_sentence(viewing: Viewing) -> str:
    """Say what the episode brought, and whether all of it has maps."""
    if viewing.is_recorded:
        return _recording_sentence(viewing)
    episode = viewing.episode
    opening = "with random actions in its opening" if viewing.random_actions else "with no random actions"
    text = f"The return is {_number(float(episode.rewards.sum()))} in {counted(len(episode), 'step')}, {opening}."
    if episode.end != "over":
        text += f" {ENDINGS[episode.end].capitalize()}."
    if not viewing.has_all_maps:
        text += (
            f" Only {len(viewing.explained):,} steps get maps at a time, so these end at step "
            f"{viewing.explained[-1]}; choose `steps` for later ones."
        )
    return text


def _setback_cells(viewing: Viewing, setback: Setback) -> list[str]:
    environment = viewing.environment
    cells = [str(setback.step), _lost(viewing.episode, setback)]
    if setback.action is None or setback.hold is None:
        return [*cells, "-", "-", "none found" if environment.repeats_itself else "not sought"]
    played = environment.action_text(viewing.episode.played[setback.moment])
    rescue = environment.action_text(environment.action_of(setback.action))
    return [*cells, str(setback.last_chance), played, f"{rescue} for {counted(setback.hold, 'step')}"]


def summary(viewing: Viewing) -> str:
    """Return the setbacks as a table for the terminal, and the episode and its what-ifs in few words."""
    if viewing.is_recorded:
        return terminal_answer("", {}, [f"{viewing.title}. {episode_sentence(viewing)}"])
    rows = [_setback_cells(viewing, setback) for setback in viewing.setbacks[:MOST_TOLD]]
    table = table_text(list(LEGEND), rows, left=len(LEGEND)) if rows else ""
    if further := len(viewing.setbacks) - len(rows):
        table += f"\n({counted(further, 'more setback')} in the page)"
    sentences = [f"{viewing.title}. {episode_sentence(viewing)}"]
    if not rows:
        sentences.append("It has no setback.")
    elif not viewing.environment.repeats_itself:
        sentences.append("No last chance was sought, since this environment does not repeat itself.")
    if len(viewing.what_ifs) > 1:
        sentences.append(f"The page has all {len(viewing.what_ifs)} what-ifs.")
    sentences += [what_if_sentence(viewing, what_if) for what_if in viewing.what_ifs]
    sentences.append("One episode shows what can happen, and not how often.")
    return terminal_answer(table, LEGEND if rows else {}, sentences)
