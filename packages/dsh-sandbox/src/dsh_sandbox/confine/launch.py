from .backend import Streams as Streams
