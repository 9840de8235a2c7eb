import os
from pathlib import Path

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests share their downloads, and see neither the developer's cache and token nor a CI job's files.
os.environ["NATIVE_SMOKE_CACHE"] = str(Path(__file__).resolve().parents[1] / ".cache" / "native-smoke")
for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_"))]:
    del os.environ[name]
