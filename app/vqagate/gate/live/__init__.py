"""Follows live video with standing questions."""
