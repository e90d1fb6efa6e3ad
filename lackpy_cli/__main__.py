"""Where `lackpy` starts: in the daemon's hands if one runs, else in this process."""

import gc

from lackpy_cli.daemon import address


def main() -> None:
    if address.is_wanted():
        from lackpy_cli.daemon.client import hand_over

        hand_over()
    gc.set_threshold(20_000)  # Importing makes many objects and little garbage.

    from lackpy_cli.cli import main as command_line

    command_line.main()


if __name__ == "__main__":
    main()
