"""Make models/<agent>: copy the shipped agent, train one, or import the user's file."""

from atari_saliency.pipeline.agent_sources import make_agent
from atari_saliency.pipeline.stage import run_stage

if __name__ == "__main__":
    run_stage(make_agent)
