"""Finds the systems: each package here that has a `system.SYSTEM`. There is no list to edit."""

import contextlib
import importlib
import pkgutil

from servegate import systems
from servegate.engine import kinds as resources
from servegate.engine.cluster import Cluster, Unreadable
from servegate.engine.rule import Review
from servegate.engine.settings import Settings
from servegate.objects.raw import Json, kind_of
from servegate.platform.expansion.expander import OBJECTS, Expansion
from servegate.platform.ingress import system as ingress
from servegate.platform.ingress.istio import DETECTED_ISTIO
from servegate.platform.ingress.named import named_backends
from servegate.platform.ingress.table import Backend, from_declaration, of_backend
from servegate.platform.kubernetes.version import KUBERNETES
from servegate.platform.system import Detected, System, declared_in

# The order in which reports list the systems. Any other system follows.
_FIRST = ("seldon", "kserve", "rollouts", "flagger")
_PACKAGES = [module.name for module in pkgutil.iter_modules(systems.__path__) if module.ispkg]

SYSTEMS: tuple[System, ...] = (
    ingress.SYSTEM,
    *(
        importlib.import_module(f"{systems.__name__}.{name}.system").SYSTEM
        for name in dict.fromkeys([*_FIRST, *_PACKAGES])
    ),
)
KINDS = tuple(
    dict.fromkeys([*declared_in(resources), *(k for system in SYSTEMS for k in system.kinds)])
)
ADMITTED = tuple(resource for resource in KINDS if resource.admitted)
PREDICTIONS = tuple(prediction for system in SYSTEMS for prediction in system.predictions)
EXPANSION_NEEDS = tuple(need for p in PREDICTIONS if p.aspect is OBJECTS for need in p.reads)
PROJECTS = {system.project.name: system.project for system in SYSTEMS if system.project}
PROJECTS[KUBERNETES.name] = KUBERNETES

_DETECTORS = [detector for system in SYSTEMS for detector in system.detectors]
DETECTION_NEEDS = tuple(need for detector in _DETECTORS for need in detector.reads)
_BACKENDS = {reader.on.kind: reader for system in SYSTEMS for reader in system.backends}
BACKEND_NEEDS = (DETECTED_ISTIO, *(need for reader in _BACKENDS.values() for need in reader.reads))


def detected(cluster: Cluster, settings: Settings | None = None) -> list[Detected]:
    """Backends, then controllers. What cannot be read is left out; `settings` add declared ones."""
    settings = settings or Settings()
    found = [of_backend(from_declaration(backend)) for backend in settings.backends]
    for detector in _DETECTORS:
        with contextlib.suppress(Unreadable):
            found += detector.run(cluster, settings)
    found.sort(key=lambda program: program.name in PROJECTS)
    titles = {program.title for program in found}
    return found + [
        Detected(
            release.project.name,
            release.title,
            "as declared",
            release.evidence,
            caveat=release.caveat,
        )
        for release in settings.controllers
        if release.title not in titles
    ]


def backends_of(review: Review) -> list[Backend]:
    """The backends in front of an object of any kind. Empty where they are unknown."""
    reader = _BACKENDS.get(kind_of(review.object))
    return list(reader.run(review)) if reader else named_backends(review)


def expansion_of(review: Review) -> Expansion:
    kind = kind_of(review.object)
    return Expansion(
        review, {found.aspect: found for found in PREDICTIONS if found.on.kind == kind}
    )


def for_file(obj: Json) -> Json:
    for system in SYSTEMS:
        obj = system.for_file(obj) if system.for_file else obj
    return obj
