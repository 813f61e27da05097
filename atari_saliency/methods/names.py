"""The built-in methods by name, and the function behind each."""

_FAMILIES = {
    "gradients": ("vanilla_gradients", "smoothgrad", "guided_backprop"),
    "gradcam": ("gradcam", "guided_gradcam"),
    "lrp": ("lrp",),
    "lime": ("lime_quickshift", "lime_felzenszwalb"),
    "rise": ("rise",),
    "blur_probe": ("greydanus", "iyer", "sarfa", "advantage"),
    "path_integrals": ("integrated_gradients", "gradient_shap"),
    "occlusion": ("occlusion",),
    "fusion": ("fusion",),
    "controls": ("random", "random_foreground", "motion", "edges"),
}
BUILT_IN = {name: f"atari_saliency.methods.{file}:{name}" for file, names in _FAMILIES.items() for name in names}
CONTROLS = _FAMILIES["controls"]
