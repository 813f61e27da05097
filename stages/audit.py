"""What the agents under `audit.agents` depend on, side by side."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("audit")
