{{- $ours := "k.startsWith('spark-kueue/')" -}}
{{- $identity := "k in ['spark-role', 'spark.operator/spark-app-name', 'spark.operator/spark-cluster-name']" -}}
# The API server enforces these itself, so they hold while no replica answers.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pods.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [pods, pods/status]
    {{- include "matchQueuedPods" . | nindent 4 }}
  matchConditions:
  - {{ include "notUs" . | indent 4 | trim }}
  validations:
  - reason: Forbidden
    message: the scheduling gate spark-kueue/quota goes when Kueue grants quota; see why the pod waits with `kubectl spark-kueue status`
    expression: |-
      request.operation == 'CREATE' ||
      !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'spark-kueue/quota') ||
      object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'spark-kueue/quota')
  - reason: Forbidden
    message: only spark-kueue may change a pod's spark-kueue/* labels and annotations; leave them as they are
    expression: |-
      request.operation == 'CREATE' || !(
        {{- include "changes" (list "metadata.?labels" $ours) | nindent 8 }} ||
        {{- include "changes" (list "metadata.?annotations" $ours) | nindent 8 }})
  - reason: Forbidden
    message: the labels spark-role and spark.operator/spark-{app,cluster}-name say whose quota a queued pod uses; leave them as they are
    expression: |-
      request.operation == 'CREATE' || !(
        {{- include "changes" (list "metadata.?labels" $identity) | nindent 8 }})
  - reason: Forbidden
    message: only spark-kueue sets the label spark-kueue/pool and the annotation spark-kueue/resize-wish; create the pod without them
    expression: |-
      request.operation != 'CREATE' ||
      !('spark-kueue/pool' in object.metadata.?labels.orValue({})) &&
      !('spark-kueue/resize-wish' in object.metadata.?annotations.orValue({}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: workloads.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [kueue.x-k8s.io]
      apiVersions: [v1beta2]
      operations: [CREATE, UPDATE]
      resources: [workloads]
  matchConditions:
  - {{ include "notUs" . | indent 4 | trim }}
  validations:
  - reason: Forbidden
    message: only spark-kueue may create a Workload with spark-kueue/* labels; remove them
    expression: |-
      request.operation != 'CREATE' ||
      !object.metadata.?labels.orValue({}).exists(k, {{ $ours }})
  - reason: Forbidden
    message: only spark-kueue may change a Workload's spark-kueue/* labels and annotations; leave them as they are
    expression: |-
      request.operation == 'CREATE' || !(
        {{- include "changes" (list "metadata.?labels" $ours) | nindent 8 }} ||
        {{- include "changes" (list "metadata.?annotations" $ours) | nindent 8 }})
  - reason: Forbidden
    message: this Workload's counts follow the executors of its Spark object; change that object instead
    expression: |-
      request.operation == 'CREATE' ||
      !(oldObject.metadata.?labels[?'spark-kueue/part'].orValue('') in ['increment', 'slice']) ||
      object.spec.podSets.map(podSet, podSet.count) == oldObject.spec.podSets.map(podSet, podSet.count)
---
# spark-kueue creates pods only to learn what the cluster's admission would add to them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dry-run.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods]
  matchConditions:
  - name: spark-kueue
    expression: request.userInfo.username == '{{ include "user" . }}'
  validations:
  - reason: Forbidden
    message: spark-kueue may create pods only as a dry run
    expression: has(request.dryRun) && request.dryRun
{{- range list "pods" "workloads" "dry-run" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}.spark-kueue
  labels: {{- include "labels" $ | nindent 4 }}
spec:
  policyName: {{ . }}.spark-kueue
  validationActions: [Deny]
{{- end }}
