"""Logs go to stderr: one JSON object a line, or plain text on a terminal."""

import logging
import sys

import structlog


def configure_logs() -> None:
    renderer = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=renderer,
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(allow=["job", "version", "kind", "error", "seconds"]),
                structlog.processors.TimeStamper(fmt="iso"),
                # Text, not frames: a frame's locals could hold a key.
                structlog.processors.format_exc_info,
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for ours in ("palate", "palate_app", "palate_trainer"):
        logging.getLogger(ours).setLevel(logging.INFO)
