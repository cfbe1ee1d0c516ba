"""The released place of these names."""

from .auto.shapes import Reading, Shape, read_prompt

__all__ = ["Reading", "Shape", "read_prompt"]
