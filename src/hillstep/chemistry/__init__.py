"""Formulas, and vectorised descriptor blocks on them: the library that an `idea.py` imports."""
