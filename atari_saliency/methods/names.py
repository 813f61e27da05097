"""The built-in methods by name, and the function behind each."""

_FAMILIES = {
    "gradients": ("vanilla_gradients", "smoothgrad", "guided_backprop"),
    "gradcam": ("gradcam", "guided_gradcam", "layercam"),
    "lrp": ("lrp",),
    "lime": ("lime_quickshift", "lime_felzenszwalb"),
    "rise": ("rise",),
    "blur_probe": ("greydanus", "iyer", "sarfa", "advantage"),
    "path_integrals": ("integrated_gradients", "gradient_shap"),
    "occlusion": ("occlusion",),
    "fusion": ("fusion",),
    "deeplift": ("deeplift",),
    "hsic": ("hsic",),
    "object_shapley": ("object_shapley",),
    "extremal_perturbation": ("extremal_perturbation",),
    "learned_mask": ("learned_mask",),
    "verified_gradients": ("verified_gradients",),
    "controls": ("random", "random_foreground", "motion", "edges"),
}
BUILT_IN = {name: f"atari_saliency.methods.{file}:{name}" for file, names in _FAMILIES.items() for name in names}
CONTROLS = _FAMILIES["controls"]
