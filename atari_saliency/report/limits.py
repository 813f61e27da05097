"""What a run is too small to show."""

from statistics import median

from atari_saliency.analysis.overall import FEWEST_TITLES, Overall
from atari_saliency.analysis.statistics import FEWEST_GAMES
from atari_saliency.analysis.verdict import AgentVerdict
from atari_saliency.report.phrases import counted, game_title, some_of


def limits(agent: AgentVerdict) -> list[str]:
    found = [
        f"It is one checkpoint ({agent.checksum[:12]}) on one game, {game_title(agent.game)}. Other agents may order "
        "the methods differently."
    ]
    measure = "trust" if agent.has_trust else "auc"
    rows = [agent.table[name] for name in agent.methods]
    ends = [(row.get(f"{measure}_low"), row.get(f"{measure}_high")) for row in rows]
    widths = [high - low for low, high in ends if isinstance(low, float) and isinstance(high, float)]
    comparisons = agent.comparisons.get(measure)
    pairs = [
        pair
        for pair in (comparisons.pairs if comparisons else [])
        if {pair["better"], pair["worse"]} <= set(agent.methods)
    ]
    if widths and (undecided := sum(not pair["separated"] for pair in pairs)):
        found.append(
            f"It cannot tell apart {undecided} of {counted(len(pairs), 'pair')} of methods: a usual interval of "
            f"{measure} is {median(widths):.2f} wide."
        )
    if few := [name for name, row in agent.played.items() if row["games"] < FEWEST_GAMES]:
        who = "Every method" if len(few) == len(agent.played) else some_of(few)
        found.append(f"{who} played too few games in closed loop for an interval of auc.")
    if not agent.deletion:
        found.append("No game was played with deletions, so it does not show that the changed decisions cost points.")
    if not agent.trust:
        found.append("It has no twin test, so a map that ignores the agent can come first.")
    return found


def overall_limits(overall: Overall) -> list[str]:
    games = len(overall.games)
    if games < FEWEST_TITLES:
        return [f"With {counted(games, 'game')} there is no interval over games; that takes {FEWEST_TITLES}."]
    single = [game_title(game) for game, agents in overall.games.items() if len(agents) == 1]
    found = [f"The intervals rest on {games} games, so they are wide. Choose an agent for sharper comparisons on it."]
    return found + ([f"There is only one agent for {some_of(single, 6)}."] if single else [])
