{{- if .Values.audit.enabled }}
# All that `servegate audit` and `servegate snapshot` need. It grants no Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate-audit}
rules:
{{- include "servegate.rules" (list . "audit") }}
{{- if .Values.audit.writeReports }}
---
# What `servegate audit --write-reports` needs besides.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate-audit-reports}
rules:
- {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [list, create, update, delete]}
- {apiGroups: [wgpolicyk8s.io], resources: [policyreports, clusterpolicyreports], verbs: [list, create, update, delete]}
{{- end }}
{{- end }}
