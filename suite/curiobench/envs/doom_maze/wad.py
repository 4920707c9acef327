"""Encode a maze as a WAD file. The map is UDMF text, whose BSP nodes the engine builds."""

import struct

import numpy as np

from curiobench.envs.doom_maze.layout import (
    CELL_SIZE,
    ZONE_COUNT,
    Cell,
    Layout,
    get_centre,
    list_neighbours,
)

# Freedoom's textures. None may be animated: the engine animates by wall-clock time.
WALL_TEXTURES = (
    "ASHWALL2", "BIGBRIK1", "BIGBRIK2", "BRICK1", "BRICK5", "BRICK7", "BRICK10", "BRICK11",
    "BROWN1", "BROWN96", "BROWNGRN", "BSTONE1", "CEMENT7", "COMPBLUE", "COMPTALL", "CRATE1",
    "GRAY5", "GSTONE1", "MARBLE1", "METAL2", "MODWALL1", "PANBOOK", "PANEL4", "PIPE2",
    "ROCK1", "SILVER2", "SPACEW3", "STARTAN2", "STONE2", "TEKGREN2", "WOOD1", "ZIMMER3",
)  # fmt: skip
FLOOR_TEXTURES = ("FLOOR0_1", "FLOOR3_3", "FLOOR4_8", "FLOOR5_3", "FLAT5_1", "RROCK12")
_CEILING_TEXTURE = "CEIL5_1"
_PLAYER_TYPE, _GOAL_TYPE = 1, 20_000

# A step is one tic, and so one round trip to the engine. The player's thrust and friction in a tic
# are about those of four of Doom's. The `Friction` property would also weaken the thrust.
_ACTORS = f"""
actor MazePlayer : PlayerPawn {{
    Player.DisplayName "Maze"
    Speed 12
    ReactionTime 0
    States {{
    Spawn:
        PLAY A 1 A_ScaleVelocity(0.7)
        Loop
    }}
}}
actor MazeGoal {_GOAL_TYPE} {{
    RenderStyle Stencil
    StencilColor "ff ff ff"
    XScale 2.5
    States {{
    Spawn:
        ELEC A -1 Bright
        Stop
    }}
}}
"""
_GAME_INFO = 'gameinfo { playerclasses = "MazePlayer" }'


def encode_scenario() -> bytes:
    """Return the WAD that defines the player and the goal, which the engine loads at startup."""
    return _encode_wad({"DECORATE": _ACTORS, "MAPINFO": _GAME_INFO})


def format_maze(layout: Layout, rng: np.random.Generator) -> str:
    """Return the UDMF blocks of the walls, the floor and the goal, with random textures."""
    textures = rng.choice(WALL_TEXTURES, ZONE_COUNT, replace=False).tolist()
    vertices: dict[Cell, int] = {}
    lines: list[str] = []
    sides: list[str] = []
    for cell, zone in layout.zones.items():
        column, row = cell
        # Clockwise, because a line's front side is on its right.
        corners = [cell, (column, row + 1), (column + 1, row + 1), (column + 1, row), cell]
        for index, neighbour in enumerate(list_neighbours(cell)):
            if neighbour not in layout.zones:
                start, end = (
                    vertices.setdefault(corner, len(vertices))
                    for corner in corners[index : index + 2]
                )
                lines.append(
                    f"linedef{{v1={start};v2={end};sidefront={len(sides)};blocking=true;}}"
                )
                sides.append(f'sidedef{{sector=0;texturemiddle="{textures[zone]}";}}')
    points = [f"vertex{{x={x * CELL_SIZE}.0;y={y * CELL_SIZE}.0;}}" for x, y in vertices]
    sector = (
        f'sector{{heightceiling=128;lightlevel=208;texturefloor="{rng.choice(FLOOR_TEXTURES)}";'
        f'textureceiling="{_CEILING_TEXTURE}";}}'
    )
    return "\n".join([*points, *lines, *sides, sector, _format_thing(_GOAL_TYPE, layout.goal, 0)])


def encode_map(maze: str, spawn: Cell, heading: int) -> bytes:
    """Return the WAD of `maze`, from `format_maze`, with the player at `heading` degrees."""
    text = f'namespace="zdoom";\n{maze}\n{_format_thing(_PLAYER_TYPE, spawn, heading)}\n'
    return _encode_wad({"MAP01": "", "TEXTMAP": text, "ENDMAP": ""})


def _format_thing(thing_type: int, cell: Cell, heading: int) -> str:
    x, y = get_centre(cell)
    return f"thing{{type={thing_type};x={x};y={y};angle={heading};single=true;skill3=true;}}"


def _encode_wad(lumps: dict[str, str]) -> bytes:
    """Return a header, the lumps' data, and a directory of their offsets, sizes and names."""
    header = struct.Struct("<4sii")
    data = directory = b""
    for name, text in lumps.items():
        directory += struct.pack("<ii8s", header.size + len(data), len(text), name.encode("ascii"))
        data += text.encode("ascii")
    return header.pack(b"PWAD", len(lumps), header.size + len(data)) + data + directory
