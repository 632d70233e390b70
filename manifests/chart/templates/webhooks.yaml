# The API server calls configurations in name order. This one must come before Kueue's, whose pod
# integration would otherwise charge the driver a second time.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: admission.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
webhooks:
- {{ include "hook" (list . "default-queue" "/default-queue") | indent 2 | trim }}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 2
  rules:
  - apiGroups: [spark.apache.org]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [sparkapplications, sparkclusters]
  namespaceSelector: {{- include "managedNamespaces" . | nindent 4 }}
  objectSelector:
    matchExpressions:
    - {key: kueue.x-k8s.io/queue-name, operator: DoesNotExist}
- {{ include "hook" (list . "job" "/mutate-job") | indent 2 | trim }}
  {{- include "matchJobs" . | nindent 2 }}
- {{ include "hook" (list . "pod" "/mutate-pod") | indent 2 | trim }}
  failurePolicy: {{ .Values.webhook.podFailurePolicy }}
  sideEffects: None
  timeoutSeconds: 5
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
  {{- include "matchQueuedPods" . | nindent 2 }}
- {{ include "hook" (list . "executor" "/mutate-executor") | indent 2 | trim }}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 2
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
  namespaceSelector: {{- include "managedNamespaces" . | nindent 4 }}
  objectSelector:
    matchExpressions:
    - {key: spark-role, operator: In, values: [executor]}
    - {key: spark-kueue/queued, operator: DoesNotExist}
  matchConditions:
  - name: made-by-a-pod
    expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?kind.orValue('') == 'Pod')
- {{ include "hook" (list . "statefulset" "/mutate-statefulset") | indent 2 | trim }}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 5
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [statefulsets]
  namespaceSelector: {{- include "otherNamespaces" . | nindent 4 }}
  matchConditions:
  - name: queued-pods
    expression: "'spark-kueue/queued' in object.?spec.?template.?metadata.?labels.orValue({})"
- {{ include "hook" (list . "workload" "/mutate-workload") | indent 2 | trim }}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: [kueue.x-k8s.io]
    apiVersions: [v1beta2]
    operations: [CREATE]
    resources: [workloads]
  {{- include "matchBases" . | nindent 2 }}
- {{ include "hook" (list . "status" "/mutate-status") | indent 2 | trim }}
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 2
  rules:
  - apiGroups: [spark.apache.org]
    apiVersions: [v1]
    operations: [UPDATE]
    resources: [sparkapplications/status]
  matchConditions:
  - {{ include "notUs" . | indent 4 | trim }}
  - name: something-to-carry-or-hide
    expression: |-
      'spark-kueue/lent-restarts' in oldObject.metadata.?annotations.orValue({}) ||
      ['activeExecutors', 'readyExecutors', 'maxExecutorId', 'executorState'].exists(field,
        field in oldObject.?status.orValue({}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: admission.spark-kueue
  labels: {{- include "labels" . | nindent 4 }}
webhooks:
- {{ include "hook" (list . "job" "/validate-job") | indent 2 | trim }}
  {{- include "matchJobs" . | nindent 2 }}
- {{ include "hook" (list . "workload" "/validate-workload") | indent 2 | trim }}
  rules:
  - apiGroups: [kueue.x-k8s.io]
    apiVersions: [v1beta2]
    operations: [CREATE, UPDATE]
    resources: [workloads]
  {{- include "matchBases" . | nindent 2 }}
  - name: new-or-reshaped
    expression: |-
      request.operation == 'CREATE' || request.userInfo.username != '{{ include "user" . }}' && (
        object.?spec.?podSets != oldObject.?spec.?podSets ||
        ['spark-kueue/pod-sets-hash', 'spark.operator/kueue-pods-ready-executor'].exists(k,
          object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]))
# This hook records a wish, so `serve` gives it a path that callers cannot guess.
- {{ include "hook" (list . "resize" "") | indent 2 | trim }}
  failurePolicy: Fail
  sideEffects: NoneOnDryRun
  timeoutSeconds: 5
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [UPDATE]
    resources: [pods/resize]
  {{- include "matchQueuedPods" . | nindent 2 }}
  matchConditions:
  - {{ include "notUs" . | indent 4 | trim }}
