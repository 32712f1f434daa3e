# The densification signal leaves out the gradient through the filter, as released.
{}
