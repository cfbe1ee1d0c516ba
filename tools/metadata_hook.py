"""Make the metapackage depend on its members: by path in a checkout, by version in a release."""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

MEMBERS = ("dsh-lsp", "dsh-sandbox", "dsh-loopguard")


class MemberDependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        packages = Path(self.root, "packages")
        # An sdist has no packages/ folder, and a published wheel must name no local path.
        if packages.is_dir() and not os.environ.get("DSH_RELEASE_BUILD"):
            metadata["dependencies"] = [f"{name} @ {(packages / name).as_uri()}" for name in MEMBERS]
        else:
            metadata["dependencies"] = [f"{name}=={metadata['version']}" for name in MEMBERS]
