"""Microscopists' files: stacks and masks in, finished runs out."""

from services.files.labelled import Labelled, open_labelled
from services.files.stack import Stack, open_stack

__all__ = ["Labelled", "Stack", "open_labelled", "open_stack"]
