"""Our own parts, in a folder like the one that `plugins` names."""
