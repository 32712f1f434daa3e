"""Structure from motion: poses for bare photos and videos, and points for posed photos. The results are cached."""
