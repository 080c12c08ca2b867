"""Prints the made-up traffic in access.log.gz: visitors, a scraper and one timed burst.

Usage: python3 examples/replay/generate.py | gzip -9n > examples/replay/access.log.gz
"""

import random
import time

START = 1_767_258_000
SPAN = 1800


def requests(dice: random.Random) -> list[tuple[float, str, str]]:
    found = []
    for visitor in range(1, 201):
        moment = dice.uniform(0, SPAN - 300)
        for _ in range(dice.randint(1, 6)):
            moment += dice.uniform(5, 50)
            for _ in range(dice.randint(2, 12)):
                page = f"/api/items/{dice.randint(1, 99)}"
                found.append((moment + dice.random(), f"198.51.100.{visitor}", page))
    found += [(600 + n / 3, "203.0.113.7", f"/api/items/{n}") for n in range(900)]
    # Either side of a minute's edge.
    found += [(1199 + n / 60, "203.0.113.66", "/login") for n in range(120)]
    return sorted(found)


if __name__ == "__main__":
    for offset, address, path in requests(random.Random(1)):
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(START + offset))
        print(f'{address} - - [{stamp}] "GET {path} HTTP/1.1" 200 512 "-" "example"')
