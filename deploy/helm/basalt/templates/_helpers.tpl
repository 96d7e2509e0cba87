{{/* Short enough that a StatefulSet's name, with its group, has at most 52 characters. */}}
{{- define "basalt.name" -}}
{{ .Release.Name | replace "." "-" | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "basalt.selector" -}}
app.kubernetes.io/name: basalt
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
