"""What all three plugins need: errors, validation, settings, the profile, the console and doctor's report.

It is byte-identical in each package. It knows nothing of the package around it, and never imports Hermes.
"""
