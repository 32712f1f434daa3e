# The photos are taken as they are, as in the paper and the release.
{}
