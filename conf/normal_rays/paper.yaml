# @package normal
# Normals from depth use the renderer's rays.
rays: exact
