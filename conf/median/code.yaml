# Of the hits that more than half the light reaches, the last in blend order, as released.
{}
