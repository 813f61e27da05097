"""The claims of Yan's paper on advantage saliency."""

from atari_saliency.evaluation.verdict import Verdict

from .findings import CONFIRMED, CONTRADICTED, Claim, Results, claim, ends, exceeds, lies_below, percent

AGENTS = {"Breakout": "a3c_breakout", "Space Invaders": "a3c_space_invaders"}
OPPOSITE = {CONFIRMED: CONTRADICTED, CONTRADICTED: CONFIRMED}


def _more_focused(results: Results, other: str) -> tuple[str, str]:
    own, theirs = (results.row(name)["focus"] for name in ("advantage", other))
    said = f"Half of the mass lies on {percent(own)} of the pixels, against {percent(theirs)}."
    return said, lies_below(ends(own), ends(theirs))


def _attends(results: Results, method: str, kind: str, claimed: bool) -> tuple[str, str]:
    share = results.row(method)["objects"][kind]
    found = exceeds(share, share["screen"])
    said = f"{percent(share)} of the mass, on {percent(share['screen'])} of the screen."
    return said, found if claimed else OPPOSITE.get(found, found)


def claims(full: Verdict) -> list[Claim]:
    found = []
    for game, agent in AGENTS.items():
        results = Results(full, agent)
        found += [
            claim(f"`advantage` is more focused than `{other}` ({game})", _more_focused, results, other)
            for other in ("greydanus", "sarfa")
        ]
        rivals = ("greydanus", "iyer", "sarfa")
        found.append(claim(f"`advantage` is the most accurate ({game})", results.best_among, "advantage", rivals))
    invaders = Results(full, AGENTS["Space Invaders"])
    attention = (
        ("`advantage` points at the invaders above the ship", "advantage", "invaders_above_ship", True),
        ("`advantage` points at the shields", "advantage", "shields", True),
        ("`greydanus` points at the invaders", "greydanus", "invaders", True),
        ("`greydanus` does not point at the shields", "greydanus", "shields", False),
    )
    return found + [claim(text, _attends, invaders, *case) for text, *case in attention]
