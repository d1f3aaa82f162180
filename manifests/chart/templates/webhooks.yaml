{{- $derived := .Files.Get "derived.yaml" | fromYaml }}
# Configurations are called in the order of their names, and we only fill the gaps that the
# systems' own leave. Where caBundle is left out, it is filled in later.
{{- range $phase, $path := dict "mutating" "mutate" "validating" "validate" }}
{{- if eq $phase "validating" }}
---
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: {{ title $phase }}WebhookConfiguration
metadata:
  {{- include "servegate.configurationMetadata" $ | nindent 2 }}
webhooks:
{{- range get $derived $phase }}
- name: {{ .name }}
  {{- if .namespaced }}
  {{- include "servegate.scopedCall" (concat (list $ .path) .namespaceTerms) | nindent 2 }}
  {{- else }}
  {{- include "servegate.call" (list $ .path) | nindent 2 }}
  {{- end }}
  failurePolicy: {{ eq .failurePolicy "chosen" | ternary $.Values.webhooks.failurePolicy .failurePolicy }}
  {{- toYaml .matching | nindent 2 }}
{{- end }}
{{ include "servegate.probe" (list $ $path) }}
{{- end }}
