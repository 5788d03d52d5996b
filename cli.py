"""`python cli.py ...` is `acon ...`."""

from acon.cli.app import main

if __name__ == "__main__":
    main()
