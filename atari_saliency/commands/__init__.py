"""What the commands of `atari-saliency` do. `cli` holds their arguments."""
