"""The names that the package's root offers. They load on first use, so that `register` stays quick."""

from .errors import LoopguardError as LoopguardError
from .guard.hooks import Guard as Guard
from .guard.replay import replay as replay
from .guard.runs import Run as Run
from .guard.runs import Step as Step
from .guard.runs import runs_in_file as runs_in_file
from .guard.turn import Turn as Turn
from .loops.auto.shapes import Shape as Shape
from .loops.auto.shapes import read_prompt as read_prompt
from .loops.graph import parse_graph as parse_graph
from .loops.loop import parse_loop as parse_loop
from .settings import GuardSettings as GuardSettings
from .settings import read_settings as read_settings
