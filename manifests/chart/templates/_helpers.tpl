{{/* There is one install in a cluster, so names do not carry the release's. */}}

{{- define "labels" -}}
app.kubernetes.io/name: spark-kueue
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "replicaLabels" -}}
app.kubernetes.io/name: spark-kueue
app.kubernetes.io/component: controller
{{- end }}

{{- define "image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The Secret that holds a certificate which is not ours to issue, if any. */}}
{{- define "certificateSecret" -}}
{{- if and .Values.certificates.existingSecret .Values.certificates.certManager.enabled }}
{{- fail "set certificates.existingSecret or certificates.certManager.enabled, not both" }}
{{- end }}
{{- .Values.certificates.certManager.enabled | ternary "spark-kueue-tls" .Values.certificates.existingSecret }}
{{- end }}

{{/* What the Deployment's pods and the uninstall hook's share. */}}
{{- define "podSettings" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "containerSettings" -}}
image: {{ include "image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "otherNamespaces" -}}
matchExpressions:
- key: kubernetes.io/metadata.name
  operator: NotIn
  values: [kube-system, {{ quote .Release.Namespace }}]
{{- end }}

{{- define "managedNamespaces" -}}
{{ include "otherNamespaces" . }}
{{- with .Values.managedJobsNamespaceSelector.matchExpressions }}
{{ toYaml . }}
{{- end }}
{{- range $key, $value := .Values.managedJobsNamespaceSelector.matchLabels }}
- {key: {{ quote $key }}, operator: In, values: [{{ quote $value }}]}
{{- end }}
{{- end }}

{{/* One more term for either: the namespace is enforced, or is only observed. */}}
{{- define "enforced" -}}
- {key: spark-kueue/enforce, operator: NotIn, values: [observe]}
{{- end }}

{{- define "observed" -}}
- {key: spark-kueue/enforce, operator: In, values: [observe]}
{{- end }}

{{/* The managed namespaces, in the form that `kubectl --selector` takes. */}}
{{- define "managedNamespacesText" -}}
{{- $terms := list }}
{{- range (include "managedNamespaces" . | fromYaml).matchExpressions }}
{{- if eq .operator "Exists" }}
{{- $terms = append $terms .key }}
{{- else if eq .operator "DoesNotExist" }}
{{- $terms = append $terms (print "!" .key) }}
{{- else }}
{{- $terms = append $terms (printf "%s %s (%s)" .key (lower .operator) (join "," .values)) }}
{{- end }}
{{- end }}
{{- join "," $terms }}
{{- end }}

{{- define "user" -}}
system:serviceaccount:{{ .Release.Namespace }}:spark-kueue
{{- end }}

{{- define "notUs" -}}
name: not-spark-kueue
expression: request.userInfo.username != '{{ include "user" . }}'
{{- end }}

{{/*
CEL: whether an update changes an entry of a map. Takes the map's path in the object, and a test
of `k` that picks the keys which matter.
*/}}
{{- define "changes" -}}
{{- $new := printf "object.%s.orValue({})" (first .) -}}
{{- $old := printf "oldObject.%s.orValue({})" (first .) -}}
{{ $new }}.exists(k, ({{ last . }}) &&
  (!(k in {{ $old }}) || {{ $new }}[k] != {{ $old }}[k])) ||
{{ $old }}.exists(k, ({{ last . }}) &&
  !(k in {{ $new }}))
{{- end }}

{{/* Admission rules for the operators' kinds. Takes the chart's root and the operations. */}}
{{- define "jobRules" -}}
{{- range (first .).Files.Get "kinds.yaml" | fromYamlArray }}
- apiGroups: [{{ .group }}]
  apiVersions: [{{ .version }}]
  operations: [{{ last $ }}]
  resources: [{{ join ", " .resources }}]
{{- end }}
{{- end }}

{{- define "statusRules" -}}
{{- range .Files.Get "kinds.yaml" | fromYamlArray }}
- apiGroups: [{{ .group }}]
  apiVersions: [{{ .version }}]
  operations: [UPDATE]
  resources: [{{ first .resources }}/status]
{{- end }}
{{- end }}

{{/* RBAC rules for them. Takes the chart's root and the verbs. */}}
{{- define "jobRights" -}}
{{- range (first .).Files.Get "kinds.yaml" | fromYamlArray }}
- apiGroups: [{{ .group }}]
  resources: [{{ join ", " .resources }}]
  verbs: [{{ last $ }}]
{{- end }}
{{- end }}

{{/* The labels by which an operator's pods name their job, with spaces between them. */}}
{{- define "nameLabels" -}}
{{- $labels := list }}
{{- range .Files.Get "kinds.yaml" | fromYamlArray }}
{{- $labels = concat $labels .nameLabels }}
{{- end }}
{{- join " " $labels }}
{{- end }}

{{/* CEL: the expression of this name for the object's kind. Takes the chart's root and the name. */}}
{{- define "byKind" -}}
{{- range (first .).Files.Get "kinds.yaml" | fromYamlArray }}
request.resource.group == '{{ .group }}' ? {{ get . (last $) }} :
{{- end }} ''
{{- end }}
