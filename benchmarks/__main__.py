"""`make bench`: prints the table of docs/performance.md."""

import os
import platform
import signal
import sys

import click

from benchmarks import costly, creates, growth, reviews, scale, workload
from benchmarks.agreement import check_agreement
from lab import LabError, crds

PARTS = {
    part.__name__: part
    for part in (
        reviews.throughput,
        costly.costly,
        creates.creates,
        growth.growth,
        scale.audit,
        scale.check,
        reviews.soak,
    )
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    if sys.platform != "linux":
        sys.exit("The benchmarks read /proc, so they need Linux.")
    # As in the image. The servers inherit it.
    os.environ["MALLOC_ARENA_MAX"] = "2"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        rules = check_agreement(list(workload.seldon_deployments(reviews.OBJECTS)))
        print(f"OPA and servegate agree on {reviews.OBJECTS:,} objects; {len(rules)} rules fired.")
        which = "upstream's" if crds.upstream_folder() else "stand-in"
        print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {which} CRDs.\n")
        print("| Measure | Result | Target | |\n|---|---|---|---|", flush=True)
        for name in parts or PARTS:
            PARTS[name]()
    except LabError as error:
        sys.exit(f"Failed: {error}")


# The processes of `growth` import this module again.
if __name__ == "__main__":
    main()
