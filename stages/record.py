"""Record an agent's games, and play both baselines once for all methods."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("record")
