"""Changed params as a table in the terminal."""

from atari_saliency.reports.tables import print_table


def print_params(changes: list[tuple[str, object, object]], before: str, after: str) -> None:
    rows = [[key, *("-" if value is None else str(value) for value in values)] for key, *values in changes]
    if rows:
        print_table(("param", before, after), rows, left=3)
    else:
        print("No params differ.")
