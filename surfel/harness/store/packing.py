"""Records that are much alike, written without their repeats.

The first stands whole. Each other names an earlier one that it is `like`, and gives what differs under `but`, by paths
such as `config/train/iterations`. Nothing is lost, not even the order of the keys.
"""

import json
from collections.abc import Hashable, Iterable
from copy import deepcopy
from typing import Any

Record = dict[str, Any]  # all have the same keys, among them a `name` of their own


def pack(records: Iterable[tuple[Hashable, Record]]) -> list[Record]:
    """Each record comes with its kind. It refers to the first of that kind, and that to the first of all."""
    packed: list[Record] = []
    first: dict[Hashable, Record] = {}
    for kind, record in records:
        if packed:
            model = first.get(kind, packed[0])
            but = {path: x for key in record for path, x in _differences(model[key], record[key], key).items()}
            packed.append({"like": model["name"], "but": but})
        else:
            packed.append(record)
        first.setdefault(kind, record)
    return packed


def unpack(packed: list[Record]) -> list[Record]:
    records: dict[str, Record] = {}
    for entry in packed:
        record = deepcopy(records[entry["like"]] if "like" in entry else entry)
        for path, value in entry.get("but", {}).items():
            *parents, key = path.split("/")
            place = record
            for parent in parents:
                place = place[parent]
            place[key] = value
        if records.setdefault(record["name"], record) is not record:
            raise ValueError(f"{record['name']} is there twice")
    return list(records.values())


def _differences(old: Any, new: Any, path: str) -> Record:
    if json.dumps(old) == json.dumps(new):  # Python's own == takes 1, 1.0 and True for the same
        return {}
    whole = {path: new}
    if not (isinstance(old, dict) and isinstance(new, dict) and [*old] == [*new]) or any("/" in key for key in new):
        return whole
    parts = {inner: x for key in new for inner, x in _differences(old[key], new[key], f"{path}/{key}").items()}
    return min(whole, parts, key=lambda found: len(json.dumps(found)))
