"""Our own extra losses, in a folder like the one that `plugins` names."""
