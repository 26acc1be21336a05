"""A configuration is what decides a gate's answers and scores. Runs, records and calibrations hold one."""

from collections.abc import Mapping
from json import dumps

from pydantic import JsonValue

Configuration = dict[str, JsonValue]


def differences(recorded: Mapping[str, JsonValue], current: Mapping[str, JsonValue]) -> list[str]:
    changed = [name for name in current if recorded.get(name) != current[name]]
    return [f"{name} was {dumps(recorded.get(name))} and is now {dumps(current[name])}" for name in changed]
