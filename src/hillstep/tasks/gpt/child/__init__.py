"""The code that runs beside an idea, in its process. The idea could change any of it, so the score rests on none."""
