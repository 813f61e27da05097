"""Each method and term in a few words, for a reader who has not opened the manual."""

from atari_saliency.core.settings import Json
from atari_saliency.evaluation.verdict import METRICS
from atari_saliency.reports.tables import INTERVAL
from atari_saliency.reports.verdict.closed_loop import CLOSED_LOOP_TERMS
from atari_saliency.reports.verdict.twins import MISS, TRIGGER_MEANINGS

METHODS = {
    "vanilla_gradients": "how fast the action's value changes with each pixel",
    "smoothgrad": "gradients, averaged over noisy copies of the state",
    "guided_backprop": "gradients that follow only positive paths through the network",
    "deconvnet": "positive gradients, passed back whether or not a unit was active",
    "gradcam": "the last convolution's activations, weighted by their mean gradients",
    "guided_gradcam": "gradcam times a map of gradients",
    "layercam": "all convolutions' activations, each weighted by its own gradient",
    "lrp": "the action's value, handed back layer by layer to the pixels",
    "deeplift": "each pixel's share of the change in the action's value from a baseline image, in one pass",
    "lime_quickshift": "a linear fit to the action's value while small segments are hidden at random",
    "lime_felzenszwalb": "a linear fit to the action's value while large segments are hidden at random",
    "rise": "random smooth masks, weighted by the action's value that each leaves",
    "hsic": "how much the action's value depends on each cell of a grid that is hidden at random",
    "object_shapley": "each object's fair share of the action's value, from adding objects in random orders",
    "occlusion": "the drop in the action's value when a square is blanked",
    "greydanus": "the change in the state's value when a spot is blurred",
    "iyer": "the drop in the action's value when a spot is blurred",
    "sarfa": "the drop in the action's probability when a spot is blurred, if other actions keep their order",
    "advantage": "the drop in the action's advantage when a spot is blurred",
    "integrated_gradients": "gradients, summed on the way from a baseline image to the state",
    "gradient_shap": "gradients, summed on the way from other states of the agent",
    "extremal_perturbation": "a small mask, optimised for each state to decide the action's value",
    "learned_mask": "what a network, trained for this agent, keeps so that it acts as before",
    "verified_gradients": "integrated gradients, kept where deleting what they mark really matters",
    "fusion": "the higher of two methods' ranks for each pixel",
    "attention": "where the transformer's last layer attends",
    "attention_rollout": "attention, multiplied through all layers",
    "gradient_rollout": "attention times its gradient, multiplied through all layers",
    "random": "a control: any pixels",
    "random_foreground": "a control: any pixels that are not background",
    "motion": "a control that never asks the agent: what moved",
    "edges": "a control that never asks the agent: sharp edges",
    "baseline_distance": "a control that never asks the agent: how far each pixel lies from the baseline",
}
TERMS = {
    **{name: metric.description for name, metric in METRICS.items()},
    **{trigger: f"twins when {meaning}; {MISS} marks a miss" for trigger, meaning in TRIGGER_MEANINGS.items()},
    **CLOSED_LOOP_TERMS,
    INTERVAL: "for the figure to its left",
    "method": "a control makes its map without asking the agent",
    "agents": "those on which the method has a trust",
    "passes": "runs of the agent's network for one map",
    "passes to fit": "runs of the agent's network that a method spent once, on learning",
    "worst environment": "the one in which it does worst",
    "borrowed": "some or all of the row's figures come from another published run, with the same settings",
}
_VARIED = {
    ("output", "centred"): "it explains the action's lead over the others",
    ("first_layer", "epsilon"): "it uses the real pixels in the first layer",
    ("baseline", "usual"): "its baseline is the per-pixel mode",
    ("baseline", "states"): "other states are its baseline",
    ("absolute", True): "negative values count as much as positive ones",
}


def about_method(method: str, settings: Json) -> str:
    """Say in a few words what a method's map is, under these settings."""
    if method not in METHODS:
        return "a user's own method"
    return "; ".join(
        [METHODS[method], *(words for (key, value), words in _VARIED.items() if settings.get(key) == value)]
    )


def terms_of(headings: list[str]) -> dict[str, str]:
    """Return the meaning of each of these headings that has one."""
    return {heading: TERMS[heading] for heading in headings if heading in TERMS}
