import re

import click

from servegate.errors import InputError
from servegate.files.schemas import PULLABLE
from servegate.objects.versions import Project, Version, dotted
from servegate.objects.wording import counted, did_you_mean
from servegate.schemas.upstream import GITHUB, MIRROR_VARIABLE, UPSTREAMS

_NUMBER = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?", re.ASCII)


@click.group("crds")
def command() -> None:
    """Get the CRDs that `check` validates against.

    \b
    Example:
      servegate crds pull kserve@0.20
    """


@command.command("pull", short_help="Download the CRDs of releases into the cache.")
@click.argument("releases", nargs=-1, metavar="[NAME@VERSION]...")
@click.option(
    "--mirror",
    default=GITHUB,
    show_default=True,
    envvar=MIRROR_VARIABLE,
    metavar="URL",
    help="A server with the same paths: OWNER/REPOSITORY/TAG/FILE.",
)
def pull_command(releases: tuple[str, ...], mirror: str) -> None:
    """Download the CRDs of releases into the cache, where `check` finds them.

    NAME is argo-rollouts, flagger, kserve, seldon, seldon2, istio or gateway-api; the default is
    all of them. Without VERSION it takes the newest release that servegate knows.

    \b
    Example:
      servegate crds pull argo-rollouts@1.9.1
      servegate check deploy/ --controller argo-rollouts@1.9.1
    """
    # Imported here, so that `servegate --help` does not load an HTTP client.
    from servegate.schemas.pull import pull

    failures = []
    for project, version in [_release(written) for written in releases or PULLABLE]:
        name = f"{project.name}@{dotted(version)}"
        try:
            schemas = pull(UPSTREAMS[project.name], version, mirror)
        except InputError as error:
            failures.append(f"{name}: {error}")
        else:
            click.echo(f"Pulled {counted(len(schemas), 'CRD')} of {name}")
    if failures:
        raise InputError("\n".join(failures))


def _release(written: str) -> tuple[Project, Version]:
    name, at, version = written.partition("@")
    if not (project := PULLABLE.get(name.lower())):
        hint = did_you_mean(name, PULLABLE, f"they are {', '.join(PULLABLE)}")
        raise InputError(f"no CRDs are known of {name!r}; {hint}")
    if not at:
        return project, project.releases[-1]
    if not (number := _NUMBER.fullmatch(version)):
        example = dotted(project.releases[-1])
        raise InputError(f"{version!r} is no release of {name}; name one, as in {name}@{example}")
    line = int(number[1]), int(number[2])
    last = next((release[2] for release in project.releases if release[:2] == line), 0)
    return project, (*line, int(number[3] or last))
