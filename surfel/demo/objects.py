"""The built-in objects, z up, each within 0.8 of the origin.

Parts overlap where the cameras see the joint, or the mesher would drop one as a separate piece. None is thinner than
0.04: three pixels of a halved photo.
"""

import numpy as np

from surfel.demo.materials import Material, checked, plain, porcelain, speckled, wood
from surfel.demo.shapes import Shape, lathe, slab, tube

Part = tuple[Shape, Material]

THIN = 0.022  # the radius of the thinnest rods

OAK = wood((0.62, 0.36, 0.14), (0.2, 0.075, 0.025), gloss=0.1)
WALNUT = wood((0.42, 0.2, 0.08), (0.09, 0.035, 0.015), gloss=0.3)
BRASS = plain((0.55, 0.34, 0.06), gloss=1.2, shininess=40)


def teapot() -> list[Part]:
    """A glazed teapot with a thin bail, and an open cup, on a wooden tray."""
    china = porcelain((0.74, 0.74, 0.7), (0.015, 0.05, 0.35), low=-0.2, high=-0.02)
    teal = plain((0.015, 0.22, 0.24), gloss=1.0)
    wicker = speckled((0.6, 0.36, 0.1), (0.14, 0.05, 0.015), grain=0.025)
    tray = lathe(
        (0, -0.38), (0.56, -0.38), (0.64, -0.38), (0.69, -0.27), (0.64, -0.255), (0.6, -0.32), (0.54, -0.32), (0, -0.32)
    )
    body = lathe(
        (0, -0.35), (0.2, -0.35), (0.26, -0.33), (0.35, -0.17), (0.32, 0.03), (0.19, 0.14), (0.1, 0.14), (0, 0.14)
    )
    lid = lathe(
        (0, 0.11), (0.18, 0.11), (0.19, 0.16), (0.1, 0.2), (0.02, 0.205), (0.025, 0.23), (0.06, 0.26), (0.03, 0.3),
        (0, 0.3),
    )  # fmt: skip
    spout = tube((0.26, 0, -0.19, 0.08), (0.41, 0, -0.11, 0.056), (0.47, 0, 0.04, 0.04), (0.56, 0, 0.14, 0.028))
    bail = tube(
        (-0.23, 0, 0.06, THIN), (-0.28, 0, 0.27, THIN), (-0.18, 0, 0.46, 0.026), (0, 0, 0.52, 0.03),
        (0.18, 0, 0.46, 0.026), (0.28, 0, 0.27, THIN), (0.23, 0, 0.06, THIN),
    )  # fmt: skip
    cup = lathe(
        (0, -0.35), (0.1, -0.35), (0.13, -0.32), (0.175, -0.22), (0.19, -0.11), (0.19, -0.08), (0.145, -0.08),
        (0.145, -0.11), (0.13, -0.21), (0.08, -0.28), (0, -0.28),
    )  # fmt: skip
    ear = tube((0.175, 0, -0.13, THIN), (0.26, 0, -0.13, THIN), (0.26, 0, -0.22, THIN), (0.14, 0, -0.27, THIN))
    pot = [(body, china), (lid, teal), (spout, teal), (bail, wicker)]
    red = plain((0.55, 0.05, 0.025), gloss=0.8)
    return [
        (tray, OAK),
        *((shape.placed((-0.12, -0.17, 0), turn=(0, 0, 110)), material) for shape, material in pot),
        *((shape.placed((0.27, 0.29, 0), turn=(0, 0, -55)), red) for shape in (cup, ear)),
    ]


def chair() -> list[Part]:
    """A Windsor chair: mostly thin rods, some of them plainly lacquered, around the hollow of its back and arms."""
    lacquer = plain((0.04, 0.2, 0.09), gloss=0.8, shininess=50)
    cloth = checked((0.75, 0.7, 0.6), (0.5, 0.03, 0.03), size=0.05)

    def rail(degrees: float, radius: float) -> tuple[float, float, float, float]:
        """A point of the horseshoe that runs from one arm over the back to the other."""
        angle = np.radians(degrees)
        return -0.41 * np.cos(angle), 0.4 * np.sin(angle), 0.33 + 0.25 * np.cos(angle), radius

    parts = [
        (slab(0.68, 0.72, 0.07).placed((0, 0, -0.08)), OAK),
        (slab(0.46, 0.48, 0.09).placed((0.03, 0, -0.035)), cloth),
        (tube(*(rail(degrees, 0.035) for degrees in range(-125, 126, 25))), WALNUT),
        (tube((0, -0.32, -0.38, THIN), (0, 0, -0.38, 0.03), (0, 0.32, -0.38, THIN)), lacquer),
    ]
    for degrees in range(-112, 113, 28):
        x, y, z, _ = rail(degrees, THIN)
        parts.append((tube((0.72 * x, 0.78 * y, -0.08, THIN), (x, y, z, THIN)), lacquer))
    for y in (-1, 1):
        parts.append((tube((-0.3, 0.32 * y, -0.38, THIN), (0.3, 0.32 * y, -0.38, THIN)), lacquer))
        for x in (-1, 1):
            top, knee = (0.285 * x, 0.3 * y, -0.04, 0.036), (0.3 * x, 0.315 * y, -0.28, 0.043)
            parts.append((tube(top, knee, (0.325 * x, 0.34 * y, -0.6, 0.025)), WALNUT))
    return parts


def biplane() -> list[Part]:
    """A toy aeroplane: thin sheets that hide each other, struts, a plain glossy body and a hollow cowling."""
    red = plain((0.55, 0.025, 0.02), gloss=1.0)
    canvas = checked((0.8, 0.62, 0.12), (0.04, 0.07, 0.25), size=0.09, gloss=0.2)
    rubber = speckled((0.25, 0.25, 0.25), (0.03, 0.03, 0.03), grain=0.03)
    cowling = lathe(
        (0, -0.06), (0.12, -0.06), (0.18, -0.03), (0.19, 0.1), (0.17, 0.16), (0.125, 0.15), (0.13, 0.05), (0.1, 0.03),
        (0, 0.03),
    )  # fmt: skip
    wheel = lathe((0, -0.03), (0.06, -0.03), (0.11, -0.045), (0.11, 0.045), (0.06, 0.03), (0, 0.03))
    parts = [
        (tube((-0.64, 0, 0.03, 0.04), (-0.3, 0, 0, 0.1), (0.05, 0, -0.02, 0.145), (0.25, 0, -0.02, 0.14)), red),
        (cowling.placed((0.37, 0, -0.02), turn=(0, 90, 0)), BRASS),
        (tube((0.38, 0, -0.02, 0.035), (0.55, 0, -0.02, 0.04)), red),
        (slab(0.1, 0.6, 0.044).placed((0.535, 0, -0.02), turn=(0, 90, 0)).placed(turn=(50, 0, 0)), WALNUT),
        (slab(0.32, 1.4, 0.046).placed((0.17, 0, 0.29)), canvas),
        (slab(0.32, 1.26, 0.046).placed((0.07, 0, -0.11)), OAK),
        (slab(0.19, 0.56, 0.044).placed((-0.58, 0, 0.03)), canvas),
        (slab(0.19, 0.28, 0.044).placed((-0.59, 0, 0.15), turn=(90, -15, 0)), red),
    ]
    for side in (-1, 1):
        for x in (-0.07, 0.215):
            parts.append((tube((x, 0.5 * side, -0.11, THIN), (x + 0.1, 0.52 * side, 0.31, THIN)), BRASS))
        parts += [
            (tube((0.25, 0.06 * side, 0.08, THIN), (0.33, 0.16 * side, 0.31, THIN)), BRASS),
            (tube((0.28, 0.11 * side, -0.04, 0.026), (0.35, 0.24 * side, -0.3, 0.026)), red),
            (wheel.placed((0.35, 0.25 * side, -0.33), turn=(90, 0, 0)), rubber),
        ]
    return parts


def mortar() -> list[Part]:
    """A deep granite bowl with thin brass handles, and a plain, polished pestle that leans in it."""
    granite = speckled((0.62, 0.55, 0.5), (0.07, 0.065, 0.08), grain=0.028, gloss=0.15)
    bowl = lathe(
        (0, -0.46), (0.3, -0.46), (0.45, -0.46), (0.45, -0.38), (0.36, -0.35), (0.4, -0.2), (0.47, 0.05), (0.49, 0.13),
        (0.52, 0.16), (0.51, 0.22), (0.42, 0.22), (0.41, 0.1), (0.35, -0.12), (0.18, -0.25), (0, -0.25),
    )  # fmt: skip
    pestle = tube(
        (0.03, -0.06, -0.17, 0.11), (-0.08, 0.16, 0.03, 0.07), (-0.19, 0.38, 0.23, 0.05), (-0.27, 0.54, 0.38, 0.065)
    )
    handle = tube(
        (0.45, 0, 0.08, THIN), (0.62, 0, 0.13, THIN), (0.7, 0, 0, THIN), (0.57, 0, -0.16, THIN), (0.35, 0, -0.2, THIN)
    )
    return [
        (bowl, granite),
        (pestle, plain((0.1, 0.3, 0.16), gloss=1.0)),
        *((handle.placed(turn=(0, 0, degrees)), BRASS) for degrees in (60, 240)),
    ]
