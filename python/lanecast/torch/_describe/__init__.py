"""Writes a schedule of a step that runs on the meta device, where tensors have shapes and no values."""
