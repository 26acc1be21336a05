"""Boxes around instruments and anatomy, as labelling tools export them."""
