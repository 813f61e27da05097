from atari_saliency.cli import main

main()
