from ..tool.sandbox import handle as handle
