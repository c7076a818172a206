"""Labelling examples by a second topic. No example is held: the label topic is read ahead by the window."""
