"""The places that are captured as with a phone, and the paths through them. They are z up, and in metres."""

from dataclasses import dataclass

import numpy as np

from surfel.demo.lighting import Lamp, Lights
from surfel.demo.materials import blocks, noise, paint, patchy, plain, speckled, wood
from surfel.demo.objects import Part
from surfel.demo.rig import Rig, hand_held
from surfel.demo.shapes import Shape, box, box_sides, lathe, merge, tube

ROOM = (4.6, 3.8, 2.5)

PINE = wood((0.62, 0.4, 0.18), (0.25, 0.11, 0.04), gloss=0)
TEAK = wood((0.4, 0.2, 0.08), (0.1, 0.04, 0.015), gloss=0)


@dataclass(frozen=True)
class Place:
    subject: list[Part]  # the ground truth
    background: list[Part]  # with the subject, it encloses the cameras
    lights: Lights
    rig: Rig
    tau: float  # F1's distance: 1.5 to 2.5 pixel footprints


def bust() -> Place:
    """A bust on a pillar in a courtyard, from two thirds of a circle around it. The origin is at its chin."""
    along = np.linspace(0, 1, 36)
    azimuths = np.radians(240 * along - 120)
    elevations = np.radians(9 + 11 * np.sin(9 * np.pi * along))
    distances = 0.55 + 0.03 * np.sin(5 * np.pi * along)
    eyes = distances[:, None] * _directions(azimuths, elevations)
    sun = Lamp((3, -2, 5.5), (0.85, 0.8, 0.7), radius=0.6, half_distance=20)
    rig = hand_held(eyes, (0, 0, -0.02) - eyes, focal=440, width=240, height=320)
    return Place(_statue(), _courtyard(), Lights((sun,), ambient=0.55, ambient_reach=0.05), rig, tau=0.002)


def room() -> Place:
    """A living room with painted walls, from a loop around its middle. The camera looks across it, up and down."""
    angles = np.linspace(0, 2 * np.pi, 56, endpoint=False)
    eyes = np.column_stack([2.3 + 1.2 * np.cos(angles), 1.8 + 0.85 * np.sin(angles), 1.5 + 0.1 * np.sin(5 * angles)])
    forward = _directions(angles + np.pi + 0.3 * np.sin(3 * angles), np.radians(-11 + 19 * np.sin(7 * angles)))
    lamps = (
        Lamp((2.9, 2.1, 1.95), (0.62, 0.56, 0.46), radius=0.25, half_distance=2.2),
        Lamp((1.3, 1.1, 1.55), (0.36, 0.4, 0.46), radius=0.35, half_distance=2.2),
    )
    *walls, floor, ceiling = (side.flipped() for side in box_sides((0, 0, 0), ROOM, edge=0.04))
    shell = [
        (merge(walls), paint((0.7, 0.66, 0.56))),
        (ceiling, paint((0.8, 0.8, 0.78))),
        (floor, blocks((0.55, 0.35, 0.17), (0.15, 0.07, 0.03), size=(0.8, 0.13, 1), grain=0.04)),
    ]
    rig = hand_held(eyes, forward, focal=250, width=320, height=240)
    return Place(shell + _furniture(), [], Lights(lamps, ambient=0.5, ambient_reach=0.5), rig, tau=0.025)


def _statue() -> list[Part]:
    """Its face is nearly plain, and its foot is polished. Its shapes are at five times its size, facing +x."""
    skin = speckled((0.66, 0.57, 0.46), (0.54, 0.45, 0.35), grain=0.007)
    curls = speckled((0.5, 0.38, 0.24), (0.16, 0.1, 0.05), grain=0.004)
    robe = patchy((0.1, 0.2, 0.2), (0.3, 0.4, 0.34), (0.55, 0.42, 0.25), size=0.02, grain=0.004)
    granite = speckled((0.55, 0.52, 0.5), (0.12, 0.11, 0.12), grain=0.005)
    egg = lathe((0, -0.33), (0.16, -0.33), (0.29, -0.08), (0.29, 0.2), (0.15, 0.35), (0, 0.35))
    chest = lathe((0, -0.52), (0.26, -0.52), (0.5, -0.3), (0.54, -0.12), (0.2, -0.01), (0, -0.01)).scaled((0.55, 1, 1))
    foot = lathe((0, -0.74), (0.27, -0.74), (0.27, -0.66), (0.1, -0.63), (0.16, -0.48), (0, -0.48))
    parts = [
        (egg.scaled((1, 0.86, 1)).placed((0.03, 0, 0.34)), skin),
        (tube((-0.03, 0, -0.1, 0.14), (0, 0, 0.15, 0.125)), skin),
        (tube((0.3, 0, 0.42, 0.025), (0.35, 0, 0.29, 0.042)), skin),
        (tube((0.24, -0.16, 0.43, 0.025), (0.305, 0, 0.45, 0.028), (0.24, 0.16, 0.43, 0.025)), skin),
        *((tube((0.262, 0.7 * y, 0.375, 0.03), (0.245, 1.3 * y, 0.375, 0.03)), skin) for y in (-0.1, 0.1)),
        *((tube((0.04, y, 0.36, 0.045), (0.06, 0.95 * y, 0.27, 0.03)), skin) for y in (-0.265, 0.265)),
        (_embossed(egg.scaled((1, 0.95, 0.8)).placed((-0.05, 0, 0.47), turn=(0, -25, 0)), 0.035, 0.065), curls),
        (_embossed(egg.scaled((0.55, 0.65, 0.5)).placed((0.18, 0, 0.08), turn=(0, -20, 0)), 0.025, 0.05), curls),
        (_embossed(chest, 0.035, (0.1, 0.07, 0.3)), robe),
        (foot, plain((0.05, 0.06, 0.08), gloss=0.8, shininess=50)),
        (box((-0.42, -0.42, -0.84), (0.42, 0.42, -0.72), edge=0.015), granite),
        (box((-0.32, -0.32, -7.5), (0.32, 0.32, -0.84), edge=0.05), granite),
    ]
    return [(shape.scaled(0.2), material) for shape, material in parts]


def _courtyard() -> list[Part]:
    ground = -1.5
    *walls, paving, sky = (side.flipped() for side in box_sides((-8, -4.5, ground), (5, 7, 7), edge=0.25))
    foliage = patchy((0.02, 0.06, 0.015), (0.08, 0.2, 0.04), (0.3, 0.4, 0.1), size=0.25, grain=0.07)
    mural = patchy((0.05, 0.1, 0.35), (0.7, 0.68, 0.6), (0.65, 0.6, 0.5), (0.5, 0.1, 0.05), size=0.7, grain=0.15)
    ball = lathe((0, -0.12), (0.12, -0.12), (0.12, 0.12), (0, 0.12))
    parts = [
        (merge(walls[:2]), blocks((0.6, 0.3, 0.18), (0.2, 0.07, 0.04), size=(0.5, 0.5, 0.2), grain=0.12)),
        (walls[2], mural),
        (walls[3], paint((0.75, 0.72, 0.64))),
        (paving, blocks((0.5, 0.48, 0.44), (0.14, 0.14, 0.15), size=(0.45, 0.3, 1), grain=0.07)),
        (sky, paint((0.5, 0.7, 1))),
        (box((-8, -1, ground), (-7.8, 1.2, 1.5), edge=0.25), paint((0.08, 0.16, 0.3))),
    ]
    for x, y, size in [(-5, -2.8, 9), (-4.5, 4, 11), (0.5, 5, 8), (2.8, -3.2, 7)]:
        parts.append((_embossed(ball.scaled(size).placed((x, y, ground + 0.09 * size)), 0.25, 0.4), foliage))
    return parts


def _furniture() -> list[Part]:
    cloth = speckled((0.25, 0.35, 0.45), (0.05, 0.09, 0.16), grain=0.035)
    rug = patchy((0.35, 0.04, 0.03), (0.6, 0.5, 0.35), (0.04, 0.07, 0.2), size=0.12, grain=0.035)
    landscape = patchy((0.03, 0.15, 0.05), (0.6, 0.5, 0.1), (0.2, 0.4, 0.7), size=0.16, grain=0.04)
    abstract = patchy((0.02, 0.02, 0.03), (0.7, 0.15, 0.05), (0.75, 0.7, 0.6), size=0.11, grain=0.05)
    books = blocks((0.7, 0.55, 0.35), (0.05, 0.03, 0.1), size=(1, 0.06, 0.4), grain=0.05)
    lacquer = paint((0.42, 0.04, 0.03), gloss=1.0, shininess=60)
    steel = paint((0.5, 0.5, 0.52), gloss=0.8)
    vase = lathe((0, 0), (0.08, 0), (0.14, 0.14), (0.04, 0.27), (0.07, 0.34), (0, 0.34))
    sofa = [
        box((1.3, 2.95, 0), (3.1, 3.55, 0.44)),
        box((1.3, 3.55, 0), (3.1, 3.8, 0.88)),
        *(box((x, 2.9, 0), (x + 0.2, 3.8, 0.62)) for x in (1.1, 3.1)),
    ]
    table = [
        box((1.8, 1.6, 0.41), (2.8, 2.2, 0.46)),
        *(box((x, y, 0), (x + 0.06, y + 0.06, 0.41)) for x in (1.84, 2.7) for y in (1.64, 2.1)),
    ]
    shelves = [
        *(box((0, y, 0), (0.34, y + 0.04, 1.68)) for y in (2.1, 3.06)),
        *(box((0, 2.14, z), (0.34, 3.06, z + 0.04)) for z in (0.04, 0.44, 0.84, 1.24, 1.64)),
    ]
    rows = [box((0, 2.14, z), (0.26, end, z + 0.27)) for z, end in [(0.08, 3), (0.48, 2.7), (0.88, 3.06), (1.28, 2.8)]]
    cupboard = [box((4.1, y, 0), (4.6, y + 0.55, 1.9)) for y in (1.7, 2.27)]
    handles = [box((4.06, y, 0.9), (4.1, y + 0.03, 1.25)) for y in (2.17, 2.32)]
    return [
        (merge(sofa), cloth),
        (merge(table + shelves), TEAK),
        (merge(rows), books),
        (merge(cupboard), lacquer),
        (merge([*handles, box((1.62, 0.05, 1), (1.76, 0.1, 1.04))]), steel),
        (box((1.4, 1.2, 0), (3.2, 2.6, 0.012)), rug),
        (vase.placed((2.5, 1.9, 0.45)), speckled((0.7, 0.7, 0.65), (0.03, 0.1, 0.35), grain=0.03)),
        (box((0.95, 0, 0), (1.82, 0.05, 2.03)), PINE),  # the door
        (box((2.9, 0, 0), (3.9, 0.42, 0.8)), PINE),  # a chest
        (box((1.7, 3.77, 1.25), (2.7, 3.8, 1.9)), landscape),
        (box((3.1, 0, 1.25), (3.65, 0.03, 1.95)), abstract),
        (box((0, 0.7, 1.2), (0.03, 1.25, 1.7)), landscape),
    ]


def _embossed(shape: Shape, height: float, size: float | tuple[float, float, float]) -> Shape:
    """With bumps and dents about `size` across."""
    heights = height * noise(shape.vertices / size)
    return Shape(shape.vertices + heights[:, None] * shape.vertex_normals(), shape.triangles)


def _directions(azimuths: np.ndarray, elevations: np.ndarray) -> np.ndarray:
    level = np.cos(elevations)
    return np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])
