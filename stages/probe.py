"""Run your own methods on a few states of an agent, to learn whether anything that they read has changed."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("probe")
