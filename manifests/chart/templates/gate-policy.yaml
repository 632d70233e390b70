{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}
{{- $version = . }}
{{- end }}
{{- end }}
{{- if $version }}
# Gates new pods inside the API server, so that this needs neither a replica nor Kueue's pod
# integration.
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: gate.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods]
    {{- include "matchQueuedPods" . | nindent 4 }}
      {{ include "enforced" . }}
  matchConditions:
  - name: can-wait
    expression: object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: |-
        Object{spec: Object.spec{schedulingGates: [
          Object.spec.schedulingGates{name: 'spark-kueue/quota'},
          Object.spec.schedulingGates{name: 'kueue.x-k8s.io/topology'}]}}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gate.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
spec:
  policyName: gate.spark-kueue
{{- end }}
