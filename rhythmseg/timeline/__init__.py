"""Labelled time: segments, frames and evidence, and how evidence is decoded. It needs only NumPy."""
