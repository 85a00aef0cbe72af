"""Log lines as JSON."""

import json
import logging
from datetime import UTC, datetime


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        timestamp = datetime.fromtimestamp(record.created, UTC).isoformat()
        return json.dumps(
            {"message": super().format(record), "timestamp": timestamp, "severity": record.levelname.lower()}
        )


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("hyperagents").setLevel(logging.INFO)
    logging.captureWarnings(True)
