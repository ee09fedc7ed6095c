"""The command line. Heavy packages are imported inside the commands, so that help is instant."""

import click

from sardet import __version__
from sardet.cli.detect import detect
from sardet.cli.evaluate import evaluate
from sardet.cli.fit_screen import fit_screen
from sardet.cli.info import info
from sardet.cli.train import train


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="sardet")
def main() -> None:
    """Find ships and other targets in SAR satellite images."""


for command in (detect, train, evaluate, info, fit_screen):
    main.add_command(command)
