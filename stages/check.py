"""Refuse bad params before anything runs. All other stages depend on this one's outputs."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("check")
