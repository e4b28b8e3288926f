import re
import shlex

import click
import pytest

from celeryflow.cli import main
from tests.docs.pages import DOCS, PAGES, find_code_blocks, find_inline_tokens, parametrize_pages

COMMAND_PATTERN = re.compile(r"(?<![\w/.-])(?:celeryflow|celery -A \S+ flow) ([^|&]*)")
CONTEXT = click.Context(main)


def check_command(line):
    """Raises LookupError with the first command or option that does not exist."""
    command, arguments = main, iter(shlex.split(line, comments=True))
    for argument in arguments:
        name, has_value, _ = argument.partition("=")
        if argument == "COMMAND":
            return
        if argument.startswith("-"):
            option = {name: parameter for parameter in command.get_params(CONTEXT) for name in parameter.opts}[name]
            if not (option.is_flag or has_value):
                next(arguments, None)
        elif isinstance(command, click.Group):
            command = command.get_command(CONTEXT, argument)
            if command is None:
                raise LookupError(argument)


@parametrize_pages(PAGES)
def test_documented_commands_and_options_exist(page):
    for token in *find_code_blocks(page, "sh", "console"), *find_inline_tokens(page, "code_inline"):
        for line in token.content.splitlines():
            if (match := COMMAND_PATTERN.search(line)) and "pip install" not in line:
                check_command(match[1])


@pytest.mark.parametrize("line", ["-A bank rnu close", "limit sett db 4", "rerun close 20270102 --cascades"])
def test_check_command_rejects_unknown_names(line):
    with pytest.raises(LookupError):
        check_command(line)


def test_cli_page_lists_every_command_with_valid_options():
    spans = [token.content for token in find_inline_tokens(DOCS / "cli.md", "code_inline")]
    commands = set(main.list_commands(CONTEXT))

    assert commands <= {span.split()[0] for span in spans}
    for span in spans:
        if span.split()[0] in commands:
            check_command(span)
