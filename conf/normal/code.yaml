# As released: 1 − detached alpha × agreement, which also rewards opacity.
{}
