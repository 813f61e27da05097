"""What each stage reads, runs and writes. Every module has a `main(params, *arguments)`."""
