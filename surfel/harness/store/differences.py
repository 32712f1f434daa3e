"""The settings in which two configs differ."""

from typing import Any


def flat(config: dict[str, Any]) -> dict[str, Any]:
    """The config's values by the dotted keys that users type, which leave out the level `options`.

    A mapping with no values stays, as `{}`: it may be all that shows a part with no options.
    """
    values: dict[str, Any] = {}
    for name, value in config.items():
        if not isinstance(value, dict):
            values[name] = value
        elif name == "options":
            values |= flat(value)
        else:
            values |= {f"{name}.{key}": inner for key, inner in flat(value).items()} or {name: {}}
    return values


def differences(a: dict[str, Any], b: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each key whose value differs, with its value in `a` and in `b`. A key that a config lacks counts as None."""
    ours, theirs = flat(a), flat(b)
    keys = list(ours | theirs)
    return {
        key: pair
        for key in keys
        if (pair := (ours.get(key), theirs.get(key)))[0] != pair[1]
        # An empty mapping says nothing more where the other config has filled it.
        and not ({} in pair and any(other.startswith(f"{key}.") for other in keys))
    }


def changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """The differences in a few words each. A part that only one config has is one change, whatever its settings."""
    found = {}
    for key, pair in differences(old, new).items():
        kind, name, *_ = *key.split("."), ""
        before, after = (isinstance(x.get(kind), dict) and isinstance(x[kind].get(name), dict) for x in (old, new))
        if before != after and name != "options":
            found[f"{kind}.{name}"] = "added" if after else "removed"
        else:
            found[key] = " → ".join("null" if value is None else str(value).removesuffix(".0") for value in pair)
    return found
