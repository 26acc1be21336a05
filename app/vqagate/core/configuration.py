"""A configuration is what decides a gate's answers and scores. Runs, records and calibrations hold one."""

import json
from collections.abc import Mapping

from pydantic import JsonValue

Configuration = dict[str, JsonValue]


def differences(recorded: Mapping[str, JsonValue], current: Mapping[str, JsonValue]) -> list[str]:
    return [
        f"{name} was {json.dumps(recorded.get(name))} and is now {json.dumps(value)}"
        for name, value in current.items()
        if recorded.get(name) != value
    ]
