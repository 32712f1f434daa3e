# Faint surfels go at every densification, as released.
{}
