{{- $name := include "basalt.name" . }}
{{- range list $name (print $name "-controller") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  labels: {{- include "basalt.selector" $ | nindent 4 }}
  annotations: {{ toJson $.Values.serviceAccountAnnotations }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-controller
  labels: {{- include "basalt.selector" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [create, delete, get, list, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-controller
  labels: {{- include "basalt.selector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-controller}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-controller, namespace: {{ .Release.Namespace | quote }}}
