from ..tool.remote import handle as handle
