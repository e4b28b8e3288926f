"""The `celeryflow` program, and `python -m celeryflow`."""

import atexit
import gc


def main() -> None:
    # Looking for garbage among what is imported would take a quarter of a short command's time.
    gc.disable()  # until the command is loaded
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from celeryflow import cli

    cli.main()


if __name__ == "__main__":
    main()
