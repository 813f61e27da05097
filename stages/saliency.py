"""One method's maps of one agent's recorded states."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("saliency")
