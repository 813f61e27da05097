"""`atari-saliency store` shows or clears the store of finished work."""

from argparse import ArgumentParser, Namespace

from atari_saliency.jobs.store import Store, size_of


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--clear", action="store_true", help="remove all episodes and maps")
    parser.add_argument("--clear-all", action="store_true", help="also remove finished and unfinished trainings")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    kept = Store.from_environment()
    if arguments.clear or arguments.clear_all:
        kept.clear(trainings=arguments.clear_all)
    held = kept.holdings()
    print(f"The store is in {kept.folder}. It keeps up to {kept.limit / 1e9:g} GB of finished work.")
    print(f"Episodes and maps: {size_of(held.measurements) / 1e6:,.1f} MB")
    print(f"Finished trainings: {size_of(held.trainings) / 1e6:,.1f} MB")
    print(f"Unfinished trainings and TensorBoard's curves: {size_of(held.checkpoints) / 1e6:,.1f} MB")
