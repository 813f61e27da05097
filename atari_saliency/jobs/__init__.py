"""How work is run: jobs, the scheduler, the store of their results, and workers here or on Ray."""
