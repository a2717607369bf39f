"""What every detector shares, whether it is a trained model or not. It needs no torch."""

from rhythmseg.detector.base import Detector

__all__ = ["Detector"]
