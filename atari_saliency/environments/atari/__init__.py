"""The Arcade Learning Environment, called directly, with the preprocessing that agents were trained on."""
