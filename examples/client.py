"""Asks Sluice before each call, and waits as long as it is told to.

Usage: python3 examples/client.py [URL] [CALLS]
"""

import json
import sys
import time
import urllib.error
import urllib.request


def acquire(url: str, attributes: dict[str, str], tries: int = 5) -> None:
    """Returns once the call may go ahead."""
    body = json.dumps({"attributes": attributes}).encode()
    for _ in range(tries):
        try:
            with urllib.request.urlopen(f"{url}/v1/acquire", body, timeout=60):
                return
        except urllib.error.HTTPError as denial:
            # Without Retry-After, no wait would help.
            wait = denial.headers["Retry-After"]
            if wait is None:
                raise RuntimeError(denial.read().decode()) from denial
            print(f"denied; waiting {wait} s")
            time.sleep(int(wait))
    raise RuntimeError(f"still denied after {tries} tries")


if __name__ == "__main__":
    base = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080"
    for call in range(int(sys.argv[2]) if len(sys.argv) > 2 else 6):
        acquire(base, {"user": "python"})
        print(f"call {call + 1} goes ahead")
