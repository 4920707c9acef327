"""Walk nested Gymnasium spaces."""

from collections.abc import Iterator
from typing import Any

from gymnasium import spaces

KeyPath = tuple[str | int, ...]


def iterate_leaves(
    space: spaces.Space, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, spaces.Space]]:
    """Yield each space that is no Dict or Tuple with its keys, in `spaces.flatten`'s order."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, child in children:
            yield from iterate_leaves(child, (*path, key))
    else:
        yield path, space


def describe_leaf(path: KeyPath, space: spaces.Space) -> str:
    """Such as "Discrete(4)", or "screen Box(84, 84, 3)" inside a Dict."""
    text = type(space).__name__
    if isinstance(space, spaces.Discrete):
        text += f"({space.n})"
    elif space.shape is not None:
        text += f"({', '.join(map(str, space.shape))})"
    return f"{'.'.join(map(str, path))} {text}" if path else text
