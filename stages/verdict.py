"""Rank the methods, and write the metrics, the pictures, the charts and the report."""

from atari_saliency import run_stage

if __name__ == "__main__":
    run_stage("verdict")
