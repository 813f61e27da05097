"""Run the blocks that the store lacks, on local workers or a Ray cluster."""
