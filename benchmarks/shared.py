"""Where maintainers keep the trained models, pictures and videos that belong to others."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared" / "conformance"
