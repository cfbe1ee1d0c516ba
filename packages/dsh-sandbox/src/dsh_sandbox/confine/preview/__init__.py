"""Previews: run on an overlay of the workspace, then keep the changes or throw them away."""
