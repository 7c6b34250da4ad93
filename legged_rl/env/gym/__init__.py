"""The adapter for `task=gym`: all that training, exporting and scoring need to know of a Gymnasium env.

Importing it needs the `gymnasium` extra.
"""

from legged_rl.errors import import_extra

import_extra("gymnasium", "task=gym")
