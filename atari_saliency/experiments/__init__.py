"""The measurements. Each one plans blocks of work, and runs a block into records."""
