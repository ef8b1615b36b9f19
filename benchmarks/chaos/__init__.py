"""Stories are written and remembered while every part fails in turn. Then all is checked."""
