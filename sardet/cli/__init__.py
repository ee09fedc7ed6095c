"""The command line. Heavy packages are imported lazily, so that help is instant."""

import click

from sardet import __version__
from sardet.cli import detect, evaluate, fit_screen, info, train


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="sardet")
def main() -> None:
    """Find ships and other targets in SAR satellite images."""


for command in (detect.detect, train.train, evaluate.evaluate, info.info, fit_screen.fit_screen):
    main.add_command(command)
