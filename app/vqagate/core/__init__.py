"""What every layer shares: evidence, signals, policies and decisions. It needs neither torch nor HTTP."""
