"""One row of the verdict: a method's closed-loop games on one agent, and its offline figures."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("deletion")
