"""Find out which saliency maps of an Atari agent are true."""

__version__ = "0.1.0"
