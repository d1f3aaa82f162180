{{- if .Values.audit.enabled }}
# All that `servegate audit` and `servegate snapshot` need. It grants no Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate-audit}
rules:
- {apiGroups: [""], resources: [namespaces, pods, services], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [inferenceservice-config], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [servegate], verbs: [get]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [inferenceservice.serving.kserve.io], verbs: [list]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [servegate], verbs: [get]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
- {apiGroups: [argoproj.io], resources: [rollouts], verbs: [list]}
- {apiGroups: [flagger.app], resources: [canaries], verbs: [list]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses, gateways, httproutes, referencegrants], verbs: [list]}
- {apiGroups: [machinelearning.seldon.io], resources: [seldondeployments], verbs: [list]}
- {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [list]}
- {apiGroups: [servegate.io], resources: [servingpolicies], verbs: [list]}
- {apiGroups: [serving.kserve.io], resources: [clusterstoragecontainers, inferenceservices], verbs: [list]}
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
