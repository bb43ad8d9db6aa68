import os

from tests.consumers.conftest import grid, user  # noqa: F401

# The models are tiny, and torch's threads only wait for each other.
os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
