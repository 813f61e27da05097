import sys

import pytest
from helpers import ROOT, run

ONE_STATE = """
import numpy as np
from helpers import batch_of, maps_of
from atari_saliency import load_agent

for agent in map(load_agent, ("agent2", "a3c_breakout")):
    for method in ("vanilla_gradients", "lrp"):
        maps_of(method, agent, batch_of(agent, np.ones((1, *agent.spec.game.layout.shape), np.uint8)))
"""


@pytest.mark.slow
def test_a_single_state_never_gets_the_reference_convolution_on_avx2():
    variables = {"ONEDNN_VERBOSE": "1", "ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": str(ROOT / "tests")}
    log = run(sys.executable, "-c", ONE_STATE, cwd=ROOT, **variables).stdout.splitlines()
    kernels = {line.split(",convolution,")[1].split(",")[0] for line in log if ",convolution," in line}
    if not any("avx2" in kernel for kernel in kernels):
        pytest.skip("oneDNN's AVX2 kernels are not in use here")
    assert [kernel for kernel in kernels if kernel.startswith("ref")] == []


def test_a_script_that_loaded_tensorflow_before_us_gets_other_keys_in_the_store(monkeypatch):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    script = "import atari_saliency.core.runtime, atari_saliency.jobs.job as keys; print(keys.machine())"
    ours_first = run(sys.executable, "-c", script, cwd=ROOT).stdout
    theirs_first = run(sys.executable, "-c", f"import sys; sys.modules['tensorflow'] = sys; {script}", cwd=ROOT).stdout
    assert ours_first != theirs_first
