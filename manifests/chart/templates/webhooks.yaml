{{- $mutate := include "servegate.scopedCall" (list . "mutate") | nindent 2 }}
{{- $validate := include "servegate.scopedCall" (list . "validate") | nindent 2 }}
{{- $seldon := include "servegate.writes" (list "machinelearning.seldon.io" "v1" "seldondeployments") | nindent 2 }}
{{- $models := include "servegate.writes" (list "serving.kserve.io" "v1beta1" "inferenceservices") | nindent 2 }}
{{- $rollouts := include "servegate.writes" (list "argoproj.io" "v1alpha1" "rollouts") | nindent 2 }}
{{- $canaries := include "servegate.writes" (list "flagger.app" "v1beta1" "canaries") | nindent 2 }}
{{- $virtualServices := include "servegate.writes" (list "networking.istio.io" "*" "virtualservices") | nindent 2 }}
{{- $httpRoutes := include "servegate.writes" (list "gateway.networking.k8s.io" "*" "httproutes") | nindent 2 }}
# Configurations are called in the order of their names, and we only fill the gaps that
# inferenceservice.serving.kserve.io leaves. Where caBundle is left out, it is filled in later.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "servegate.configurationMetadata" . | nindent 2 }}
webhooks:
- name: models.mutate.servegate.io
  {{- $mutate }}
  failurePolicy: Ignore
  rules:
  {{- $seldon }}
  {{- $rollouts }}
# Validating webhooks run in parallel and the user sees whichever denial comes first. So that it is
# ours, with the cause, and not Seldon's "Multiple shadows are not allowed", such an object is
# validated here as well. It is never patched here.
- name: shadows.explain.servegate.io
  {{- $validate }}
  failurePolicy: Ignore
  rules:
  {{- $seldon }}
  matchConditions:
  - name: several-undemoted-shadows
    expression: >-
      has(object.spec) && has(object.spec.predictors) &&
      object.spec.predictors.filter(p, has(p.shadow) && p.shadow == true).size() > 1
- name: routes.mutate.servegate.io
  {{- $mutate }}
  failurePolicy: Ignore
  rules:
  {{- $virtualServices }}
  {{- $httpRoutes }}
  matchConditions:
  - name: owned-by-a-model
    expression: >-
      (has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
      owner.kind in ['SeldonDeployment', 'InferenceService'])) ||
      (has(object.metadata.annotations) &&
      'servegate.io/mirrored-services' in object.metadata.annotations)
# KServe skips the namespaces labelled control-plane. Fail: the ReplicaSet retries, while a Pod
# without its model would stay broken.
- name: skipped-pods.mutate.servegate.io
  {{- include "servegate.scopedCall" (list . "mutate" (dict "key" "control-plane" "operator" "Exists")) | nindent 2 }}
  failurePolicy: Fail
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  objectSelector:
    matchExpressions: [{key: serving.kserve.io/inferenceservice, operator: Exists}]
- name: pods.mutate.servegate.io
  {{- include "servegate.scopedCall" (list . "mutate" (dict "key" "control-plane" "operator" "DoesNotExist")) | nindent 2 }}
  failurePolicy: Ignore
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  objectSelector:
    matchExpressions: [{key: serving.kserve.io/inferenceservice, operator: Exists}]
{{ include "servegate.probe" (list . "mutate") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "servegate.configurationMetadata" . | nindent 2 }}
webhooks:
# Fail: only we keep a demoted shadow from answering users.
- name: shadows.validate.servegate.io
  {{- $validate }}
  failurePolicy: Fail
  rules:
  {{- $seldon }}
  matchConditions:
  - name: several-shadows-and-a-new-spec
    expression: >-
      {{- include "servegate.severalShadows" . | nindent 6 }}
# Ignore by default, here and in the next: our outage must never block a rollback.
- name: seldon.validate.servegate.io
  {{- $validate }}
  failurePolicy: {{ .Values.webhooks.failurePolicy }}
  rules:
  {{- $seldon }}
  matchConditions:
  - name: all-others
    expression: >-
      {{- printf "!(%s)" (include "servegate.severalShadows" .) | nindent 6 }}
  # A finalizer can be removed without us, whatever the failurePolicy.
  - {name: not-terminating, expression: "!has(object.metadata.deletionTimestamp)"}
- name: models.validate.servegate.io
  {{- $validate }}
  failurePolicy: {{ .Values.webhooks.failurePolicy }}
  rules:
  {{- $models }}
  {{- $rollouts }}
  {{- $canaries }}
  matchConditions:
  - {name: not-terminating, expression: "!has(object.metadata.deletionTimestamp)"}
- name: policies.validate.servegate.io
  {{- include "servegate.call" (list . "validate") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  {{- include "servegate.writes" (list "servegate.io" "v1alpha1" "servingpolicies") | nindent 2 }}
- name: virtualservices.validate.servegate.io
  {{- $validate }}
  failurePolicy: Ignore
  rules:
  {{- $virtualServices }}
  matchConditions:
  - name: has-mirrors
    expression: >-
      has(object.spec) && has(object.spec.http) &&
      object.spec.http.exists(route, has(route.mirrors))
- name: httproutes.validate.servegate.io
  {{- $validate }}
  failurePolicy: Ignore
  rules:
  {{- $httpRoutes }}
  matchConditions:
  - name: has-a-mirror
    expression: >-
      has(object.spec) && has(object.spec.rules) && object.spec.rules.exists(rule,
      (has(rule.filters) && rule.filters.exists(f, f.type == 'RequestMirror')) ||
      (has(rule.backendRefs) && rule.backendRefs.exists(backend,
      has(backend.filters) && backend.filters.exists(f, f.type == 'RequestMirror'))))
{{ include "servegate.probe" (list . "validate") }}
