"""It writes to the standard logger `vqagate`, so a program that imports the gate decides where that goes."""

import logging

import structlog

log = structlog.wrap_logger(logging.getLogger("vqagate"))
