"""What the real API server accepted before a plain `fix`, it accepts after and stores the same.

Each object is created as a dry run that drops unknown fields, as Helm and Argo CD let it. servegate
is installed, so its mutations are in both results, and what it denies counts as refused.
"""

import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from lab import ROOT, crds
from lab.processes import eventually
from servegate.documents.read import read_paths
from servegate.kube.client import ApiError
from servegate.objects.raw import clone, kind_of, name_of, text
from servegate.systems.catalog import KINDS
from tests.support.command import run
from tests.support.engine import objects_in, upstream
from tests.support.mutants import mutant_of
from tests.support.seldon import use_istio

MUTANTS = int(os.environ.get("SERVEGATE_MUTANTS", "600"))
RESOURCES = {resource.kind: resource for resource in KINDS}
ADMITTED = {kind for kind, resource in RESOURCES.items() if resource.admitted and resource.has_crd}
SET_BY_THE_SERVER = ("uid", "creationTimestamp", "managedFields")

pytestmark = [
    pytest.mark.skipif(not crds.upstream_folder(), reason="needs SERVEGATE_UPSTREAM"),
    pytest.mark.usefixtures("servegate"),
]


def options_for(with_crds):
    """The backend is the one that the cluster has."""
    files = [upstream(f"crds/{release}.yaml") for release in crds.CURRENT]
    files.append(upstream(f"crds/{crds.ROLLOUTS}-analysis.yaml"))
    return ["--backend=istio@1.30.3", *(f"--crds={file}" for file in files if with_crds)]


def stored(cluster, namespace, obj):
    """None if it is refused."""
    obj, version = clone(obj), text(obj, "apiVersion")
    if not (resource := RESOURCES.get(kind_of(obj))) or type(obj.get("metadata")) is not dict:
        return None
    # The test has one namespace, so the one that was written is compared beside the result.
    written = obj["metadata"].pop("namespace", None)
    scope = f"/namespaces/{namespace}" if resource.namespaced else ""
    path = f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{resource.plural}"
    query = {"dryRun": "All", "fieldValidation": "Ignore"}
    try:
        result = cluster.api.request("POST", path, query=query, body=obj)
    except ApiError as error:
        if error.status not in (400, 403, 404, 422):
            raise
        return None
    for key in SET_BY_THE_SERVER:
        result["metadata"].pop(key, None)
    return written, result


def objects_by_file(folder):
    found = {}
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    for file in files:
        if file.suffix in (".yaml", ".yml", ".json"):
            found[file] = [document.object for document in read_paths([str(file)]).documents]
    return found


def compare(cluster, namespace, folder, with_crds, *options):
    """Fixes the folder, and counts its objects by what became of them."""
    before, counts = objects_by_file(folder), Counter()
    run("fix", folder, "--write", *options_for(with_crds), *options)
    for file, objects in objects_by_file(folder).items():
        for old, new in zip(before[file], objects, strict=True):
            counts["ours"] += kind_of(new) in ADMITTED
            if old == new:
                continue
            was, now = (stored(cluster, namespace, obj) for obj in (old, new))
            if was is None:
                counts["still refused" if now is None else "now accepted"] += 1
            else:
                assert now == was, f"{file}: {name_of(old)}"
                counts["stored the same"] += 1
    return counts


@pytest.mark.parametrize("with_crds", [False, True], ids=["without CRDs", "with CRDs"])
def test_upstreams_examples_and_slips_in_them(cluster, namespace, tmp_path, with_crds):
    """The examples need few fixes, so seeded slips give `fix` something to get wrong."""
    examples = objects_in(upstream("examples"))
    generators = map(random.Random, range(MUTANTS))
    mutants = [mutant_of(rng.choice(examples), rng) for rng in generators]
    for number, obj in enumerate([*examples, *mutants]):
        # In one namespace, objects of one name would be checked as versions of each other.
        own = obj | {"metadata": obj["metadata"] | {"namespace": f"app-{number}"}}
        (tmp_path / f"{number}.json").write_text(json.dumps(own, indent=1))
    counts = compare(cluster, namespace, tmp_path, with_crds)
    print(f"{len(examples)} examples and {MUTANTS} mutants: {dict(counts)}")
    assert counts["now accepted"] > (10 if with_crds else 0)


def test_a_mutation_in_the_file_is_what_the_webhook_stored(cluster, namespace, tmp_path):
    shutil.copytree(ROOT / "examples/seldon", tmp_path, dirs_exist_ok=True)
    use_istio(cluster, namespace)
    [model] = objects_in(tmp_path / "two-shadows.yaml")
    eventually(lambda: stored(cluster, namespace, model), "the operator to be detected")
    assert compare(cluster, namespace, tmp_path, False)["stored the same"] >= 2


def test_the_comparison_notices_a_field_that_is_woken(cluster, namespace, tmp_path):
    examples = objects_in(upstream("examples/rollouts.yaml"))
    rollout = next(obj for obj in examples if stored(cluster, namespace, obj))
    rollout["spec"]["pasued"] = True
    (tmp_path / "rollout.json").write_text(json.dumps(rollout, indent=1))
    with pytest.raises(AssertionError, match=r"rollout\.json"):
        compare(cluster, namespace, tmp_path, False, "--unsafe")


@pytest.mark.skipif("SERVEGATE_REPOSITORIES" not in os.environ, reason="needs repositories")
@pytest.mark.parametrize("with_crds", [False, True], ids=["without CRDs", "with CRDs"])
def test_public_repositories(cluster, namespace, tmp_path, with_crds):
    """SERVEGATE_REPOSITORIES names a folder with a checkout of each. Only copies are fixed."""
    total = Counter()
    for repository in sorted(Path(os.environ["SERVEGATE_REPOSITORIES"]).glob("*/")):
        copy = shutil.copytree(repository, tmp_path / repository.name, symlinks=True)
        counts = compare(cluster, namespace, copy, with_crds)
        print(f"{repository.name}: {dict(counts)}")
        total += counts
    print(f"in all: {dict(total)}")
    assert total["ours"]
