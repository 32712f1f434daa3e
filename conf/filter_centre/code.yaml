# The low-pass filter sits on the centre of the 3σ box, as released.
{}
