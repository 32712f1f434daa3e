# Normals from depth use rays half a pixel off the renderer's, as released.
{}
