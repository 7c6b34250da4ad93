"""When a Go1 cuts its motors."""

BRIDGE_DT = 0.002  # s between two looks at the power
TRIP_COUNT = 6  # of looks above the power limit, less those below it
