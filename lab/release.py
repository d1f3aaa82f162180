"""`python -m lab.release TAG FOLDER`: the wheel, the chart and install.yaml of a release."""

import shutil
import subprocess
import sys
from pathlib import Path

import click
import yaml

from lab import ROOT, chart
from servegate import __version__


@click.command()
@click.argument("tag")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(tag: str, folder: Path) -> None:
    about = yaml.safe_load((chart.CHART / "Chart.yaml").read_text())
    versions = {
        "the package": __version__,
        "the chart": about["version"],
        "the chart's image": about["appVersion"],
    }
    for what, version in versions.items():
        if tag != f"v{version}":
            raise click.ClickException(f"the tag is {tag}, but {what} has the version {version}")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    click.echo(chart.helm("package", chart.CHART, "--destination", folder), nl=False)
    shutil.copy(chart.INSTALL, folder)


if __name__ == "__main__":
    main()
