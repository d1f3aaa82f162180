# Rendered from manifests/chart by `make generated`. Edit the chart.
---
# All that `servegate audit` and `servegate snapshot` need. It grants no Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate-audit}
rules:
- {"apiGroups":[""],"resourceNames":["argo-rollouts-config"],"resources":["configmaps"],"verbs":["list"]}
- {"apiGroups":[""],"resourceNames":["config-defaults"],"resources":["configmaps"],"verbs":["list"]}
- {"apiGroups":[""],"resourceNames":["config-features"],"resources":["configmaps"],"verbs":["list"]}
- {"apiGroups":[""],"resourceNames":["inferenceservice-config"],"resources":["configmaps"],"verbs":["list"]}
- {"apiGroups":[""],"resourceNames":["seldon-config"],"resources":["configmaps"],"verbs":["list"]}
- {"apiGroups":[""],"resourceNames":["servegate"],"resources":["configmaps"],"verbs":["get"]}
- {"apiGroups":[""],"resources":["limitranges"],"verbs":["list"]}
- {"apiGroups":[""],"resources":["namespaces"],"verbs":["list"]}
- {"apiGroups":[""],"resources":["persistentvolumeclaims"],"verbs":["list"]}
- {"apiGroups":[""],"resources":["pods"],"verbs":["list"]}
- {"apiGroups":[""],"resources":["resourcequotas"],"verbs":["list"]}
- {"apiGroups":[""],"resources":["services"],"verbs":["list"]}
- {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["inferenceservice.serving.kserve.io"],"resources":["mutatingwebhookconfigurations"],"verbs":["list"]}
- {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["servegate"],"resources":["mutatingwebhookconfigurations"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["analysistemplates.argoproj.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["apisixroutes.apisix.apache.org"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["applications.argoproj.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["canaries.flagger.app"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusteranalysistemplates.argoproj.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusterrolebindings.rbac.authorization.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusterroles.rbac.authorization.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusterservingruntimes.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["clusterstoragecontainers.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["destinationrules.networking.istio.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["experiments.argoproj.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["experiments.mlops.seldon.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["gatewayclasses.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["gateways.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["gateways.networking.istio.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["grpcroutes.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["httproutes.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["inferencegraphs.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["inferenceservices.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["llminferenceserviceconfigs.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["llminferenceservices.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["mappings.getambassador.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["models.mlops.seldon.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["opentelemetrycollectors.opentelemetry.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["pipelines.mlops.seldon.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["predictors.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["referencegrants.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["rolebindings.rbac.authorization.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["roles.rbac.authorization.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["rollouts.argoproj.io"],"resources":["customresourcedefinitions"],"verbs":["get","list"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["scaledobjects.keda.sh"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["seldondeployments.machinelearning.seldon.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["services.serving.knative.dev"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["servingruntimes.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["tcproutes.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["tlsroutes.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["traefikservices.traefik.containo.us"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["traefikservices.traefik.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["trafficsplits.split.smi-spec.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["trainedmodels.serving.kserve.io"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["virtualnodes.appmesh.k8s.aws"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["virtualrouters.appmesh.k8s.aws"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["virtualservices.appmesh.k8s.aws"],"resources":["customresourcedefinitions"],"verbs":["get"]}
- {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["virtualservices.networking.istio.io"],"resources":["customresourcedefinitions"],"verbs":["get","list"]}
- {"apiGroups":["apps"],"resources":["deployments"],"verbs":["list"]}
- {"apiGroups":["argoproj.io"],"resources":["analysistemplates"],"verbs":["list"]}
- {"apiGroups":["argoproj.io"],"resources":["applications"],"verbs":["list"]}
- {"apiGroups":["argoproj.io"],"resources":["clusteranalysistemplates"],"verbs":["list"]}
- {"apiGroups":["argoproj.io"],"resources":["experiments"],"verbs":["list"]}
- {"apiGroups":["argoproj.io"],"resources":["rollouts"],"verbs":["list"]}
- {"apiGroups":["autoscaling"],"resources":["horizontalpodautoscalers"],"verbs":["list"]}
- {"apiGroups":["flagger.app"],"resources":["canaries"],"verbs":["list"]}
- {"apiGroups":["gateway.networking.k8s.io"],"resources":["gatewayclasses"],"verbs":["list"]}
- {"apiGroups":["gateway.networking.k8s.io"],"resources":["gateways"],"verbs":["list"]}
- {"apiGroups":["gateway.networking.k8s.io"],"resources":["grpcroutes"],"verbs":["list"]}
- {"apiGroups":["gateway.networking.k8s.io"],"resources":["httproutes"],"verbs":["list"]}
- {"apiGroups":["gateway.networking.k8s.io"],"resources":["referencegrants"],"verbs":["list"]}
- {"apiGroups":["keda.sh"],"resources":["scaledobjects"],"verbs":["list"]}
- {"apiGroups":["machinelearning.seldon.io"],"resources":["seldondeployments"],"verbs":["list"]}
- {"apiGroups":["mlops.seldon.io"],"resources":["experiments"],"verbs":["list"]}
- {"apiGroups":["mlops.seldon.io"],"resources":["models"],"verbs":["list"]}
- {"apiGroups":["mlops.seldon.io"],"resources":["pipelines"],"verbs":["list"]}
- {"apiGroups":["networking.istio.io"],"resources":["destinationrules"],"verbs":["list"]}
- {"apiGroups":["networking.istio.io"],"resources":["gateways"],"verbs":["list"]}
- {"apiGroups":["networking.istio.io"],"resources":["virtualservices"],"verbs":["list"]}
- {"apiGroups":["networking.k8s.io"],"resources":["ingressclasses"],"verbs":["list"]}
- {"apiGroups":["networking.k8s.io"],"resources":["ingresses"],"verbs":["list"]}
- {"apiGroups":["rbac.authorization.k8s.io"],"resources":["clusterrolebindings"],"verbs":["list"]}
- {"apiGroups":["rbac.authorization.k8s.io"],"resources":["clusterroles"],"verbs":["list"]}
- {"apiGroups":["rbac.authorization.k8s.io"],"resources":["rolebindings"],"verbs":["list"]}
- {"apiGroups":["rbac.authorization.k8s.io"],"resources":["roles"],"verbs":["list"]}
- {"apiGroups":["servegate.io"],"resources":["servingpolicies"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["clusterservingruntimes"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["clusterstoragecontainers"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["inferencegraphs"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["inferenceservices"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["llminferenceserviceconfigs"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["llminferenceservices"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["servingruntimes"],"verbs":["list"]}
- {"apiGroups":["serving.kserve.io"],"resources":["trainedmodels"],"verbs":["list"]}
---
# What `servegate audit --write-reports` needs besides.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: servegate-audit-reports}
rules:
- {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [list, create, update, delete]}
- {apiGroups: [wgpolicyk8s.io], resources: [policyreports, clusterpolicyreports], verbs: [list, create, update, delete]}
