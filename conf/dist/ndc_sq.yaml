# Squared gaps in NDC depth: the paper's appendix A, and what the release does.
{}
