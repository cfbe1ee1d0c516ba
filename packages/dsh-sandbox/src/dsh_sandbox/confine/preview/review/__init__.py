"""What a person or the model is shown of a preview: files in the order to read them, folded trees, commits.

It changes nothing, and works while a sandbox is using the preview.
"""

from .commits import History
from .review import Review, of, of_changes

__all__ = ["History", "Review", "of", "of_changes"]
