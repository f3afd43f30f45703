# Alerts for every service that uses operability. Add this file to `rule_files`.
# docs/alerts.md says what to do when each one fires.
#
# The labels `job`, `namespace`, `app_kubernetes_io_name` and `app` together identify a service.
# Any of them may be missing.
groups:
  - name: operability
    rules:
      # If a pod has a label called `component`, Prometheus renames ours to `exported_component`.
      # This puts it back, for the alerts below.
      - record: operability:check_status
        expr: >-
          max without (exported_component)
          (label_replace(operability_check_status, "component", "$1", "exported_component", "(.+)"))

      # One alert for the service, since an outage hits every instance at once.
      - alert: DependencyFailing
        expr: >-
          count by (job, namespace, app_kubernetes_io_name, app, component, measurement)
          (max by (job, namespace, app_kubernetes_io_name, app, instance, component, measurement)
          (operability:check_status{kind="dependency", status="fail"}) == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            {{ $labels.component }}:{{ $labels.measurement }} fails on {{ $value }} instances

      # At least as many instances must pass as fail, so an outage never raises one for each.
      - alert: DependencyFailingOnInstance
        expr: >-
          max by (job, namespace, app_kubernetes_io_name, app, instance, pod, component, measurement) (
            operability:check_status{kind="dependency", status="fail"} == 1
            and on (job, namespace, app_kubernetes_io_name, app, component, measurement, component_id) (
              sum by (job, namespace, app_kubernetes_io_name, app, component, measurement, component_id)
              (operability:check_status{kind="dependency", status="fail"})
              <=
              sum by (job, namespace, app_kubernetes_io_name, app, component, measurement, component_id)
              (operability:check_status{kind="dependency", status="pass"})
            )
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            {{ $labels.component }}:{{ $labels.measurement }} fails on {{ or $labels.pod $labels.instance }}, and passes on its peers

      # No wait, since the platform soon restarts the instance.
      - alert: LivenessFailing
        expr: operability:check_status{kind="liveness", status="fail"} == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with or $labels.app_kubernetes_io_name $labels.app }}{{ with $labels.namespace }}{{ . }}/{{ end }}{{ . }}: {{ end -}}
            {{ or $labels.pod $labels.instance }} fails the liveness check {{ $labels.component }}:{{ $labels.measurement }}

      # A standby, or an instance that drains, is unready on purpose. It matters once all are.
      - alert: LifecycleFailingEverywhere
        expr: >-
          min by (job, namespace, app_kubernetes_io_name, app, component, measurement)
          (operability:check_status{kind="lifecycle", status="fail"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            {{ $labels.component }}:{{ $labels.measurement }} keeps every instance unready

      # Pressure and optional dependencies never show worse than `warn`.
      - alert: CheckWarning
        expr: >-
          count by (job, namespace, app_kubernetes_io_name, app, component, measurement)
          (max by (job, namespace, app_kubernetes_io_name, app, instance, component, measurement)
          (operability:check_status{status="warn"}) == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            {{ $labels.component }}:{{ $labels.measurement }} warns on {{ $value }} instances

      # A restart can end a wedge between two evaluations of these rules. So this one looks back
      # over the scraped samples, and goes on firing after the restart.
      - alert: RuntimeWedged
        expr: >-
          max by (job, namespace, app_kubernetes_io_name, app, instance, pod) (
            max_over_time(operability_check_status{component="event-loop", measurement="lag", status="fail"}[10m])
            or
            max_over_time(operability_check_status{exported_component="event-loop", measurement="lag", status="fail"}[10m])
          ) == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            the runtime of {{ or $labels.pod $labels.instance }} was wedged in the last 10 minutes

      # Overload comes in bursts, so this asks for most of the time rather than all of it.
      - alert: RuntimeSaturated
        expr: >-
          count by (job, namespace, app_kubernetes_io_name, app)
          (avg_over_time(operability:check_status{component="event-loop", measurement="saturation", status="warn"}[5m]) > 0.5)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            the runtime is saturated on {{ $value }} instances

      # No probe fails for this, so nothing else will act on it.
      - alert: RequestsHanging
        expr: >-
          count by (job, namespace, app_kubernetes_io_name, app)
          (operability:check_status{component="requests", measurement="progress", status="warn"} == 1)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            requests hang on {{ $value }} instances

      # No wait, since the check warns for only five minutes after a panic.
      - alert: HandlerPanicking
        expr: >-
          count by (job, namespace, app_kubernetes_io_name, app)
          (operability:check_status{component="requests", measurement="panics", status="warn"} == 1)
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            a handler has panicked on {{ $value }} instances

      - alert: InstanceLeftWithdrawn
        expr: max by (job, namespace, app_kubernetes_io_name, app, instance, pod) (operability_withdrawn) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with $labels.namespace }}{{ . }}/{{ end }}{{ or $labels.app_kubernetes_io_name $labels.app $labels.job }}:
            {{ or $labels.pod $labels.instance }} has been withdrawn for over 30 minutes
