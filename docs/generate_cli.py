"""Prints docs/cli.md from the commands' own help: `python docs/generate_cli.py > docs/cli.md`."""

import typer

from acon.cli.app import COMMANDS, app, load_command


def help_of(command, name):
    return command.get_help(typer.Context(command, info_name=name, terminal_width=100))


def reference():
    pages = {"acon": typer.main.get_command(app), **{f"acon {name}": load_command(name) for name in COMMANDS}}
    sections = (f"## {name}\n\n```text\n{help_of(command, name)}\n```\n" for name, command in pages.items())
    return "\n".join(["# Commands\n\nGenerated from `--help` by `docs/generate_cli.py`.\n", *sections])


if __name__ == "__main__":
    print(reference(), end="")
