# The depth at which a ray's transmittance falls to one half: the paper's choice.
{}
