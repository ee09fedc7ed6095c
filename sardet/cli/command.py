"""What every command does alike: logging, `--json`, `SARDET_*` variables and one-line errors."""

import atexit
import gc
import json
import logging
import sys
from typing import Any

import click
lazy from tqdm import tqdm

from sardet_model.errors import SardetError

log = logging.getLogger("sardet")


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.title()}: " if record.levelno >= logging.WARNING else ""
        line = kind + " ".join(record.getMessage().splitlines())
        tqdm.write(line.encode(errors="backslashreplace").decode(), sys.stderr)


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            click.Option(["--json"], is_flag=True, help="Print one JSON object on stdout."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print only errors."),
            click.Option(["-v", "--verbose"], count=True, help="Say what is being done."),
        ]
        for option in self.params:
            if isinstance(option, click.Option):
                name = max(option.opts, key=len).lstrip("-").upper().replace("-", "_")
                option.envvar = [f"SARDET_{str(self.name).upper()}_{name}", f"SARDET_{name}"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise _BriefUsageError(error.format_message()) from error

    def invoke(self, ctx: click.Context) -> Any:
        atexit.register(_skip_last_collection)
        ctx.meta["json"] = ctx.params.pop("json")
        quiet, verbose = ctx.params.pop("quiet"), ctx.params.pop("verbose")
        ctx.meta["progress"] = sys.stderr.isatty() and not quiet
        _start_logging(logging.ERROR if quiet else logging.DEBUG if verbose else logging.INFO)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise _BriefUsageError(error.format_message()) from error
        except (SardetError, OSError) as error:
            named = isinstance(error, OSError) and error.filename
            message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
            log.error(message)
            show({**ctx.meta.get("failure", {}), "error": message})
            ctx.exit(1)


class _BriefUsageError(click.ClickException):
    """One line, without the usage text that click puts before it."""

    exit_code = 2


def _skip_last_collection() -> None:
    """It takes 0.2 s. Training loads Triton, which without it would fill stderr with leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _start_logging(level: int) -> None:
    # Libraries' warnings repeat or precede what our errors say, so only -v shows them.
    logging.captureWarnings(True)
    logging.root.handlers = [_Stderr() if level == logging.DEBUG else logging.NullHandler()]
    for name in ("sardet", "sardet_model"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [_Stderr()], False
        logger.setLevel(level)


def wants_progress() -> bool:
    return bool(click.get_current_context().meta["progress"])


def show(result: dict[str, Any], text: str = "") -> None:
    """Print a command's result on stdout: as JSON if that was asked for, or else as `text`."""
    if click.get_current_context().meta["json"]:
        click.echo(json.dumps(result, default=str))
    elif text:
        click.echo(text)
