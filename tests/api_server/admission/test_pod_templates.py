"""The check of a pod template, against what the API server says of a ReplicaSet."""

import yaml

from servegate.kube.client import ApiError
from servegate.objects.edits import apply_edits
from servegate.objects.fields import Field
from servegate.platform.pods.templates import pod_problems, template_problems

# Each line is merged into a healthy container, Pod or metadata. The API server decides.
CONTAINERS = """
{}
{image: ""}
{name: My_App}
{name: a.b}
{name: 1st}
{imagePullPolicy: always}
{ports: [{containerPort: 80, name: http}, {containerPort: 81, name: http}]}
{ports: [{containerPort: 80}, {containerPort: 80}]}
{ports: [{containerPort: 80, name: a-very-long-port-name}]}
{ports: [{containerPort: 80, name: "80"}]}
{ports: [{containerPort: 80, name: a--b}]}
{ports: [{containerPort: 70000}]}
{ports: [{containerPort: 0}]}
{ports: [{containerPort: 80, hostPort: 0}]}
{ports: [{containerPort: 80, protocol: HTTP}]}
{env: [{name: A, value: 1}]}
{env: [{name: A, value: true}]}
{env: [{name: A}, {name: A, value: b}]}
{env: [{name: a.b-c, value: b}]}
{env: [{name: A=B}]}
{env: [{value: b}]}
{env: [{name: A, value: b, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
{env: [{name: A, value: "", valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
{env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}]}
{env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}]}
{env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.host}}}]}
{env: [{name: A, valueFrom: {}}]}
{env: [{name: A, valueFrom: {secretKeyRef: {name: s}}}]}
{env: [{name: A, valueFrom: {secretKeyRef: {key: k}}}]}
{env: [{name: A, valueFrom: {secretKeyRef: {name: My_Secret, key: k}}}]}
{volumeMounts: [{name: data, mountPath: /a}]}
{volumeMounts: [{name: date, mountPath: /a}]}
{volumeMounts: [{name: data}]}
{volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /a}]}
{volumeMounts: [{name: data, mountPath: /a, subPath: /b}]}
{volumeMounts: [{name: data, mountPath: /a, subPath: b..c}]}
{livenessProbe: {}}
{livenessProbe: {httpGet: {port: 80}, tcpSocket: {port: 80}}}
{livenessProbe: {httpGet: {port: "80"}}}
{livenessProbe: {httpGet: {port: http}}}
{livenessProbe: {httpGet: {path: /}}}
{livenessProbe: {httpGet: {port: 80, scheme: http}}}
{livenessProbe: {grpc: {port: 80}, successThreshold: 2}}
{readinessProbe: {grpc: {port: 80}, successThreshold: 2}}
{startupProbe: {exec: {command: [a]}, periodSeconds: -1}}
{startupProbe: {exec: {command: [a]}, periodSeconds: 0, successThreshold: 0}}
{resources: {requests: {cpu: 2}, limits: {cpu: 500m}}}
{resources: {requests: {cpu: 0.5, memory: 1G}, limits: {cpu: 500m, memory: 1Gi}}}
{resources: {requests: {memory: 1Gi}, limits: {memory: 1e9}}}
{resources: {requests: {memory: 1GB}}}
{resources: {requests: {memory: 1K}}}
{resources: {requests: {memory: 512mi}}}
{resources: {requests: {cpu: -1}}}
{resources: {limits: {gpu: 1}}}
{resources: {limits: {storage: 1Gi}}}
{resources: {limits: {nvidia.com/gpu: 1}}}
{resources: {limits: {nvidia.com/gpu: 500m}}}
{resources: {requests: {nvidia.com/gpu: 1}}}
{resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 2}}}
{securityContext: {privileged: true, allowPrivilegeEscalation: false}}
{securityContext: {runAsUser: -1}}
{securityContext: {runAsUser: 0}}
{env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a/b}}}]}
{env: [{name: A, valueFrom: {fieldRef: {}}}]}
{env: [{name: A, valueFrom: {resourceFieldRef: {}}}]}
{envFrom: [{prefix: A}]}
{envFrom: [{secretRef: {}}]}
{envFrom: [{prefix: A, secretRef: {name: s}}]}
{envFrom: [{secretRef: {name: s}, configMapRef: {name: c}}]}
{livenessProbe: {exec: {}}}
{lifecycle: {}}
{lifecycle: {preStop: {}}}
{lifecycle: {preStop: {exec: {command: []}}}}
{lifecycle: {preStop: {sleep: {seconds: 1}}}}
{lifecycle: {postStart: {httpGet: {path: /}}}}
"""
PODS = """
{containers: []}
{initContainers: [{name: app, image: a}]}
{initContainers: [{name: b, image: a, readinessProbe: {grpc: {port: 1}}}]}
{initContainers: [{name: b, image: a, restartPolicy: Always, readinessProbe: {grpc: {port: 1}}}]}
{restartPolicy: Never}
{restartPolicy: Always}
{activeDeadlineSeconds: 5}
{dnsPolicy: clusterFirst}
{serviceAccountName: My_Account}
{nodeSelector: {gpu: true}}
{nodeSelector: {gpu: a b}}
{volumes: [{name: a}, {name: a}]}
{volumes: [{name: a.b}]}
{volumes: [{name: a, emptyDir: {}, secret: {secretName: s}}]}
{volumes: [{name: a, secret: {}}]}
{volumes: [{name: a, configMap: {}}]}
{volumes: [{name: a, emptyDir: {sizeLimit: 1GB}}]}
{tolerations: [{operator: Exists}]}
{tolerations: [{key: a, operator: Exists, value: b}]}
{tolerations: [{effect: NoSchedule}]}
{tolerations: [{key: a, effect: noSchedule}]}
{topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]}
{topologySpreadConstraints: [{maxSkew: -1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}
{tolerations: [{key: a b}]}
{tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 5}]}
{tolerations: [{key: a, effect: NoExecute, tolerationSeconds: 5}]}
{priorityClassName: High}
{securityContext: {fsGroup: -1}}
{volumes: [{name: a, secret: {secretName: s, defaultMode: 644}}]}
{volumes: [{name: a, secret: {secretName: s, defaultMode: 511}}]}
{volumes: [{name: a, secret: {secretName: s, items: [{key: a}]}}]}
{volumes: [{name: a, configMap: {name: c, items: [{path: a}]}}]}
{volumes: [{name: a, configMap: {name: c, items: [{key: a, path: /a}]}}]}
{volumes: [{name: a, configMap: {name: c, items: [{key: a, path: a/b}]}}]}
{volumes: [{name: a, nfs: {path: /a}}]}
{volumes: [{name: a, csi: {}}]}
"""
AFFINITIES = """
{nodeAffinity: {REQUIRED: {}}}
{nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{}]}}}
{nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}}
{nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: exists}]}]}}}
{nodeAffinity: {PREFERRED: [{weight: 1}]}}
{nodeAffinity: {PREFERRED: [{weight: 0}]}}
{nodeAffinity: {PREFERRED: [{weight: 101}]}}
{nodeAffinity: {PREFERRED: [{weight: 1, preference: {matchExpressions: [{operator: Exists}]}}]}}
{nodeAffinity: {PREFERRED: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Gt}]}}]}}
{podAffinity: {REQUIRED: [{}]}}
{podAffinity: {REQUIRED: [{topologyKey: a b}]}}
{podAffinity: {REQUIRED: [{topologyKey: a, labelSelector: {matchLabels: {a: b c}}}]}}
{podAffinity: {REQUIRED: [{topologyKey: a, labelSelector: {matchExpressions: [{key: a}]}}]}}
{podAntiAffinity: {PREFERRED: [{weight: 1}]}}
{podAntiAffinity: {PREFERRED: [{weight: 1, podAffinityTerm: {labelSelector: {}}}]}}
{podAntiAffinity: {PREFERRED: [{weight: 100, podAffinityTerm: {topologyKey: a/b}}]}}
"""
for when in ("required", "preferred"):
    AFFINITIES = AFFINITIES.replace(when.upper(), f"{when}DuringSchedulingIgnoredDuringExecution")
PODS += "".join(f"{{affinity: {line}}}\n" for line in AFFINITIES.strip().splitlines())
METADATA = """
{labels: {app: a, version: 1.0}}
{labels: {app: a, version: "1.0+build"}}
{labels: {app: a, a/b/c: d}}
{labels: {app: a, Example.com/b: d}}
{labels: {app: a, example.com/B_c: ""}}
{annotations: {Example.com/b: any text}}
{annotations: {a b: c}}
{annotations: {scrape: true}}
"""


def template(container=None, pod=None, metadata=None):
    containers = [{"name": "app", "image": "a", **(container or {})}]
    return {
        "metadata": {"labels": {"app": "a"}, **(metadata or {})},
        "spec": {"containers": containers, "volumes": [{"name": "data"}], **(pod or {})},
    }


TEMPLATES = {
    line: template(**{part: yaml.safe_load(line)})
    for part, lines in (("container", CONTAINERS), ("pod", PODS), ("metadata", METADATA))
    for line in lines.strip().splitlines()
}


def test_one_problem_exactly_where_the_api_server_refuses(cluster, namespace):
    def refused(written):
        replica_set = {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {"name": "a", "namespace": namespace},
            "spec": {"selector": {"matchLabels": {"app": "a"}}, "template": written},
        }
        try:
            cluster.create(replica_set, dry_run=True)
        except ApiError:
            return True
        return False

    disagreements = []
    for line, written in TEMPLATES.items():
        problems = list(template_problems(Field(written)))
        remedies = [each.remedy for each in problems if each.remedy]
        if len(problems) != refused(written) or any(
            refused(apply_edits(written, each.edits)) for each in remedies
        ):
            disagreements.append((line, [each.message for each in problems]))
    assert not disagreements


def test_what_a_controller_fills_in_is_not_missed():
    mounting = {"name": "app", "volumeMounts": [{"name": "model", "mountPath": "/m"}]}
    spec = Field({"containers": [mounting]})
    assert [each.message for each in pod_problems(spec, then="no Pod starts")] == [
        "`image` is not set, so no Pod starts",
        "the Pod has no volume 'model', so no Pod starts",
    ]
    assert not list(pod_problems(spec, imageless=["app"], volumes=["model"]))
    assert not list(pod_problems(spec, partial=True, volumes=None))
