"""The decisions test and the twin test, for all methods on one agent."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("assess")
