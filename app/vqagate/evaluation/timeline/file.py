"""A timeline on disk. A stream cannot be watched twice, so each start of `watch` adds a part to the file."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vqagate.core.files import JsonLines, appending
from vqagate.data.fields import json_objects, validated
from vqagate.evaluation.timeline.line import Line
from vqagate.evaluation.timeline.summary import Summary
from vqagate.evaluation.timeline.tracks import Timeline
from vqagate.live.decision import LiveDecision

_LINE_START = b'{"id":"'
_ANY_LINE = re.compile(rb'[^"[]*{.*"type": ?"decision"')


class TimelineFile:
    def __init__(self, lines: JsonLines, summary: Summary | None) -> None:
        self._lines, self._summary = lines, summary
        self.parts: dict[int, Timeline] = {}
        if lines.path.is_file():
            for place, fields in json_objects(lines.path):
                self._add(validated(Line, fields, place))
        self.part = max(self.parts, default=0) + 1
        self.present = self.parts[self.part] = Timeline()

    def append(self, decision: LiveDecision) -> bool:
        """Whether it changes the answer that is shown."""
        fields = decision.to_dict() | {"part": self.part}
        self._lines.append(json.dumps(fields, ensure_ascii=False, separators=(",", ":")))
        is_change = self.present.is_changed_by(line := Line.model_validate(fields))
        self._add(line)
        return is_change

    def _add(self, line: Line) -> None:
        for stretch in self.parts.setdefault(line.part, Timeline()).add(line):
            if self._summary:
                self._summary.add(stretch)


@contextmanager
def open_timeline(path: Path, summary: Summary | None = None) -> Iterator[TimelineFile]:
    with appending(path, "watch", _ANY_LINE, _LINE_START) as lines:
        yield TimelineFile(lines, summary)
