{{/* Names are fixed: a cluster has one servegate, which finds its own objects by name. */}}

{{- define "servegate.labels" -}}
{app.kubernetes.io/name: servegate}
{{- end }}

{{- define "servegate.selector" -}}
app.kubernetes.io/name: servegate
app.kubernetes.io/component: webhook
{{- end }}

{{- define "servegate.image" -}}
{{- with .Values.image -}}
image: {{ .digest | empty | ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What the Pods of the webhook and of the audit share. */}}
{{- define "servegate.pod" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every webhook has. Takes (list $ path). */}}
{{- define "servegate.call" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ eq (last .) "dependents" | ternary 2 $root.Values.webhooks.timeoutSeconds }}
clientConfig:
  service: {namespace: {{ quote $root.Release.Namespace }}, name: servegate, path: /{{ last . }}}
  {{- if eq $root.Values.tls.mode "secret" }}
  caBundle: {{ required "tls.mode=secret needs tls.caBundle, the PEM of the certificate's CA" $root.Values.tls.caBundle | b64enc }}
  {{- end }}
{{- if eq (last .) "mutate" }}
reinvocationPolicy: IfNeeded
{{- end }}
{{- end }}

{{/* The same, confined to the chosen namespaces. Takes (list $ path requirement...). */}}
{{- define "servegate.scopedCall" -}}
{{- $chosen := (first .).Values.webhooks -}}
{{- $terms := concat (slice . 2) ($chosen.namespaceSelector.matchExpressions | default list) -}}
{{- with $chosen.namespaces -}}
{{- $terms = append $terms (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .) -}}
{{- end -}}
{{- $selector := pick $chosen.namespaceSelector "matchLabels" -}}
{{- with $terms }}{{ $_ := set $selector "matchExpressions" . }}{{ end -}}
{{- include "servegate.call" (slice . 0 2) }}
{{- /* Even if empty, so that a forced upgrade takes back what a platform has added. */}}
namespaceSelector: {{- toYaml $selector | nindent 2 }}
{{- end }}

{{- define "servegate.configurationMetadata" -}}
name: servegate
labels: {{ include "servegate.labels" . }}
annotations:
  # Or AKS adds to each namespaceSelector: upgrades then conflict, and control-plane=true is skipped.
  admissions.enforcer/disabled: "true"
{{- if eq .Values.tls.mode "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/servegate
{{- end }}
{{- end }}

{{/* The release that the policy pins. */}}
{{- define "servegate.release" -}}
{{- $derived := .Files.Get "derived.yaml" | fromYaml -}}
{{- $policy := .Values.policy | default dict -}}
{{- $release := $policy.rulesAsOf | default $derived.latest -}}
{{- /* Outside the namespaces that it selects, every rule runs. */ -}}
{{- with $policy.namespaceSelector }}{{ if or .matchLabels .matchExpressions }}{{ $release = $derived.latest }}{{ end }}{{ end -}}
{{- $release -}}
{{- end }}

{{/*
Replicas of two releases share the ConfigMap during an upgrade, so a pinned policy has a file of its
own. 0.1 could not start with that key, and a rollback removes the file, which leaves the pin in
force in the replicas that are yet to go.
*/}}
{{- define "servegate.policyFile" -}}
{{ hasKey .Values.policy "rulesAsOf" | ternary "pinned.yaml" "policy.yaml" }}
{{- end }}

{{/* Not empty if a value of true, false or auto means on. Takes (list $ value). */}}
{{- define "servegate.on" -}}
{{- if kindIs "bool" (last .) }}{{ if last . }}on{{ end }}
{{- else if ne (include "servegate.release" (first .)) "0.1" }}on{{ end -}}
{{- end }}

{{/* The rules of a role, for that release. Takes (list $ role). */}}
{{- define "servegate.rules" -}}
{{- $derived := (first .).Files.Get "derived.yaml" | fromYaml -}}
{{- range get (get $derived.roles (include "servegate.release" (first .))) (last .) }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes (list $ path). */}}
{{- define "servegate.probe" -}}
# Matches only the dry run of `servegate doctor`. Fail, so that the API server tells it the cause.
- name: doctor.{{ last . }}.servegate.io
  {{- include "servegate.call" . | nindent 2 }}
  failurePolicy: Fail
  rules:
  - {apiGroups: [servegate.io], apiVersions: [v1alpha1], resources: [servingpolicies], operations: [CREATE]}
  objectSelector:
    matchLabels: {servegate.io/probe: {{ last . }}}
  matchConditions:
  - {name: dry-run, expression: has(request.dryRun) && request.dryRun}
{{- end }}
