"""What this process counts for Prometheus. No label holds an id, a name or a user's text."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)

disable_created_metrics()  # type: ignore[no-untyped-call]

REQUESTS = Counter("dwellwise_requests", "HTTP requests", ["method", "route", "status"])
REQUEST_TIME = Histogram(
    "dwellwise_request_seconds",
    "Time to a reply's first byte",
    ["method", "route"],
    buckets=SECONDS,
)
ANSWER_BYTES = Histogram(
    "dwellwise_answer_bytes", "Images stored as answers", buckets=(1e4, 1e5, 1e6, 1e7, 1e8)
)
INSTRUMENT_WAIT = Histogram(
    "dwellwise_instrument_wait_seconds",
    "How long a running session's poll waited for its questions",
    buckets=SECONDS,
)
LOST_LINES = Counter("dwellwise_log_lines_lost", "Log lines that their reader was too slow for")
READY = Gauge("dwellwise_ready", "1 if /readyz passes")
