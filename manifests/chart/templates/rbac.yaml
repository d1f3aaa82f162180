{{- $labels := include "servegate.labels" . }}
{{- $namespace := quote .Release.Namespace }}
{{- $subjects := printf "[{kind: ServiceAccount, name: servegate, namespace: %s}]" $namespace }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: servegate, namespace: {{ $namespace }}, labels: {{ $labels }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate, labels: {{ $labels }}}
rules:
# list and watch fill the cache from which reviews are answered.
# Namespaces: the labels that select a policy, a Seldon operator, or KServe's skipping.
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
# Deployments: the versions and flags of istiod and the controllers. CRDs: the fields they have.
- {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [virtualservices.networking.istio.io, rollouts.argoproj.io], verbs: [list, watch]}
# What a Rollout or a Canary refers to.
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [list, watch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gateways, gatewayclasses, referencegrants], verbs: [list, watch]}
# KServe's settings, and the Pods that its own webhook sees.
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [inferenceservice.serving.kserve.io], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [inferenceservice-config], verbs: [list, watch]}
- {apiGroups: [serving.kserve.io], resources: [clusterstoragecontainers], verbs: [list, watch]}
# The objects under review, to compare with their neighbours and to count standing findings.
- {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [list, watch]}
- {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [list, watch]}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list, watch]}
- {apiGroups: [flagger.app], resources: [canaries], verbs: [list, watch]}
- {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [list, watch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [list, watch]}
- {apiGroups: [servegate.io], resources: [servingpolicies], verbs: [list, watch]}
# get is for where the cache may lag: a new namespace, a route's owner, a model's route, and a
# shadow that was just paused.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [get]}
- {apiGroups: [serving.kserve.io], resources: [inferenceservices], verbs: [get]}
- {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [get]}
# Healing: an empty patch sends a route that missed its mutation through admission again.
- {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [patch]}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [patch]}
# The same for a Rollout, once an Ingress or a VirtualService that its patch rests on comes or goes.
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [patch]}
# Saying whether a policy is in force.
- {apiGroups: [servegate.io], resources: [servingpolicies/status], verbs: [patch]}
# Our own registration: list and watch show its namespaces, and a caBundle that was wiped.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [servegate]
  {{- if eq .Values.tls.mode "managed" }}
  # get and patch write the caBundle.
  verbs: [list, watch, get, patch]
  {{- else }}
  verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: servegate, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: servegate}
subjects: {{ $subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate-storage-credentials, labels: {{ $labels }}}
rules:
# For a Pod that KServe left without its model: which keys its storage Secrets have.
- {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
{{- range .Values.rbac.secretNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ eq . "*" | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: servegate-storage-credentials
  {{- if ne . "*" }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{ $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: servegate-storage-credentials}
subjects: {{ $subjects }}
{{- end }}
