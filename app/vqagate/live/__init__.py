"""What live video adds to a decision: whether there is a view, and what recent frames said."""

# Raise it when the view check or the steadiness rule changes. A live bound holds only under its own rule.
LIVE_RULE = 2
