"""Make models/<agent>: copy the shipped agent, train one, or import the user's file."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("train")
