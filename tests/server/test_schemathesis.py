"""Generated requests, valid and not, against our own OpenAPI document.

CREDBAND_FUZZ_SECONDS=120 runs every phase, for that long.
"""

import os
import subprocess
import sys

# Each model's copies of these routes differ from the originals in their example alone.
COPIES = "^(explain|contrast|invert|outcomes|infer|invocations)_with_"
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
]


def test_no_request_gets_a_500_or_a_reply_outside_the_schema(shops, tmp_path):
    seconds = os.environ.get("CREDBAND_FUZZ_SECONDS")
    length = [f"--max-time={seconds}"] if seconds else ["--phases=examples,fuzzing", "-n", "5"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{shops.base_url}/openapi.json"]
    options = ["--seed=0", f"--checks={','.join(CHECKS)}", "--suppress-health-check=all"]
    options += [f"--exclude-operation-id-regex={COPIES}"]
    run = subprocess.run(
        [*command, *options, *length], cwd=tmp_path, capture_output=True, text=True
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0 and "generated" in run.stdout
