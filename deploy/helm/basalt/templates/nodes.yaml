{{- if not (or .Values.tls.secret .Values.tls.behindProxy) }}
{{- fail "set tls.secret, or tls.behindProxy if a proxy ends TLS" }}
{{- end }}
{{- $name := include "basalt.name" . }}
{{- range $group, $role := dict "tailers" "tailer" "aggregators" "aggregator" "leaves" "leaf" "engines" "leaf" }}
{{- $own := get $.Values $group }}
{{- $aggregates := eq $role "aggregator" }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-{{ $group }}
  labels: {{- include "basalt.selector" $ | nindent 4 }}
spec:
  {{- if eq $group "engines" }}
  # Only a template, which Basalt copies for each engine.
  replicas: 0
  {{- else }}
  replicas: {{ $own.replicas }}
  {{- end }}
  serviceName: {{ $name }}-nodes
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "basalt.selector" $ | nindent 6 }}
      basalt/set: {{ $name }}-{{ $group }}
  template:
    metadata:
      labels:
        {{- include "basalt.selector" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
        basalt/set: {{ $name }}-{{ $group }}
    spec:
      serviceAccountName: {{ $name }}{{ if $aggregates }}-controller{{ end }}
      automountServiceAccountToken: {{ $aggregates }}
      # Or a service called basalt-... would set BASALT_... variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $key, $value := pick $own "nodeSelector" "tolerations" "affinity" }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      containers:
        - name: basalt
          image: {{ required "set image" $.Values.image | quote }}
          args: [serve]
          envFrom:
            - secretRef: {name: {{ required "set secret" $.Values.secret | quote }}}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: BASALT_ROLE, value: {{ $role }}}
            - {name: BASALT_DATA, value: /data/db}
            - {name: BASALT_HTTP, value: ":8480"}
            - {name: BASALT_PG, value: ":5480"}
            - {name: BASALT_RPC, value: ":7480"}
            - {name: BASALT_ADVERTISE, value: "[$(POD_IP)]:7480"}
            - {name: BASALT_META, value: {{ required "set meta" $.Values.meta | quote }}}
            - {name: BASALT_BUCKET, value: {{ required "set bucket" $.Values.bucket | quote }}}
            - {name: BASALT_CACHE, value: {{ $own.cache | quote }}}
            {{- with $.Values.logBucket }}
            - {name: BASALT_LOG_BUCKET, value: {{ quote . }}}
            {{- end }}
            {{- if $aggregates }}
            - {name: BASALT_PROVISION, value: "kubernetes:{{ $.Release.Namespace }}/{{ $name }}-engines"}
            {{- end }}
            {{- if $.Values.tls.secret }}
            - {name: BASALT_TLS_CERT, value: /tls/tls.crt}
            - {name: BASALT_TLS_KEY, value: /tls/tls.key}
            {{- else }}
            - {name: BASALT_BEHIND_TLS_PROXY, value: "true"}
            {{- end }}
            {{- if $.Values.metaTLSSecret }}
            - {name: BASALT_META_CA, value: /meta/ca.crt}
            - {name: BASALT_META_CERT, value: /meta/tls.crt}
            - {name: BASALT_META_KEY, value: /meta/tls.key}
            {{- end }}
            {{- range $key, $value := $.Values.env }}
            - {name: {{ quote $key }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8480}
            - {name: postgres, containerPort: 5480}
            - {name: rpc, containerPort: 7480}
          readinessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ if $.Values.tls.secret }}HTTPS{{ else }}HTTP{{ end }}}
            periodSeconds: 2
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if $.Values.tls.secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if $.Values.metaTLSSecret }}
            - {name: meta, mountPath: /meta, readOnly: true}
            {{- end }}
      # A node's disk is only a cache.
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with $.Values.tls.secret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $.Values.metaTLSSecret }}
        - {name: meta, secret: {secretName: {{ quote . }}}}
        {{- end }}
{{- end }}
