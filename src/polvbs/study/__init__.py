"""The study file, presets and the pipeline."""
