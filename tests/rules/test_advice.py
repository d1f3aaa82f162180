"""The law of every fix: it advises nothing that the release lacks, unless it names a release."""

import json
import re
from dataclasses import replace

import pytest

from servegate.objects.versions import Feature
from servegate.systems.catalog import SYSTEMS
from servegate.systems.flagger import features as flagger
from servegate.systems.kserve import features as kserve
from servegate.systems.kserve.llm import controller as llm
from servegate.systems.rollouts import features as rollouts
from servegate.systems.seldon import features as seldon
from tests.support.cases import all_cases, findings_of

# Beside each system's `later_fields`: the words by which a fix names a feature.
WORDS = {
    "kserve": {
        "hf://": kserve.HUGGING_FACE_URIS,
        "oci://": kserve.MODELCARS,
        "oci+native://": kserve.OCI_NATIVE,
        "keda": Feature((0, 15, 0)),
        "mapPredictionsToInstances": Feature((0, 16, 0)),
        "storageUris": Feature((0, 16, 0)),
        "storageContainerName": Feature((0, 20, 0)),
        "disableHTTPRouteTimeout": kserve.OPTIONAL_TIMEOUTS,
        "disable-auto-update": kserve.FROZEN_SERVICES,
        "nodegroup": kserve.CHOSEN_NODE_GROUP,
        "template.initContainers": llm.MERGES_INITIALIZER,
        "route.group": Feature((0, 20, 0)),
    },
    "rollouts": {
        "alb.ingresses": rollouts.SEVERAL_ALBS,
        "stableIngresses": rollouts.SEVERAL_NGINX,
        "virtualServices": rollouts.SEVERAL_VIRTUAL_SERVICES,
        "maxTrafficWeight": rollouts.MAX_TRAFFIC_WEIGHT,
        "scaleDown": rollouts.WORKLOAD_SCALE_DOWN,
        "setMirrorRoute": rollouts.ISTIO_MIRRORS,
        "canaryIngressAnnotations": Feature((1, 8, 0)),
        "apiVersion: v2": Feature((1, 5, 0)),
        **rollouts.TEMPLATE_FIELDS,
    },
    "flagger": {
        "-kubeconfig-qps": flagger.QPS_FLAGS,
        "appProtocol: TCP": flagger.TCP_ROUTES,
        "stepWeights": flagger.STEP_WEIGHTS,
        "sessionAffinity": flagger.SESSION_AFFINITY,
        "primaryScalerReplicas": flagger.PRIMARY_SCALER_REPLICAS,
        **{f"provider: {name}": since for name, since in flagger.LATER_PROVIDERS.items()},
    },
    "seldon": {
        "AMBASSADOR_VERSION": seldon.AMBASSADOR_MAPPINGS,
        "RCLONE_CONFIG": seldon.RCLONE,
        "metricsv2": Feature((1, 16, 0)),
        "kedaSpec": Feature((1, 4, 0)),
    },
}
# Common words, which a fix uses for something else than the later field of that name.
AMBIGUOUS = {
    *("annotations", "labels", "canary", "templates", "replicas", "config", "weight", "group"),
}
PROJECTS = {system.name: system for system in SYSTEMS if system.name in WORDS}


def features_of(system):
    written = {**system.upstream.later_fields, **WORDS[system.name]}
    named = {
        word if word in WORDS[system.name] and "[" not in word else word.rpartition(".")[2]: feature
        for word, feature in written.items()
    }
    return {word: feature for word, feature in named.items() if word not in AMBIGUOUS}


def advice_of(case):
    store = case.store(case.alone)
    reviews = (case.review(obj, store) for obj in case.objects)
    found = (finding for review in reviews for finding in findings_of(case.alone, review))
    return [
        f"{f.fix} {f.remedy.edits if f.remedy else ''}" for f in found if f.rule == case.rule_id
    ]


@pytest.mark.parametrize("system", PROJECTS.values(), ids=PROJECTS)
def test_no_fix_or_remedy_names_what_the_release_lacks(system):
    project, broken, checked = system.project, set(), 0
    prefixes = {"rollouts": ("rollout-", "analysis-", "experiment-")}
    for case in all_cases():
        if not (case.expected and case.rule_id.startswith(prefixes.get(system.name, system.name))):
            continue
        usual, written = " ".join(advice_of(case)), json.dumps(case.objects).lower()
        for word, feature in features_of(system).items():
            naming = re.compile(rf"(?<!\w){re.escape(word)}(?![a-z]|:v)")
            # Whoever has written it has a release with it, or is told so by another rule.
            if not naming.search(usual) or re.split(r"[.]|: ", word)[-1].lower() in written:
                continue
            before = max(last for last in project.releases if last < feature.since)
            # An LLMInferenceService came with v0.16.
            if "llminferenceservice" in written and before < (0, 16, 0):
                continue
            older = replace(case, controllers=[f"{project.name}@{'.'.join(map(str, before))}"])
            first = ".".join(map(str, feature.since[:2]))
            checked += 1
            broken |= {
                (str(case), word, fix)
                for fix in advice_of(older)
                if naming.search(fix) and first not in fix
            }
    assert checked
    assert not broken, "\n".join(map(str, sorted(broken)))
