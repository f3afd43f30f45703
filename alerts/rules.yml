# Alerts on the checks of every service that uses operability. Add this file to `rule_files`.
groups:
  - name: operability
    rules:
      # One alert for the fleet, since a dependency fails for every instance at once.
      - alert: DependencyFailing
        expr: >-
          count by (job, component, measurement)
          (max by (job, instance, component, measurement)
          (operability_check_status{kind="dependency", status="fail"}) == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.component }}:{{ $labels.measurement }} fails on {{ $value }} instances"

      # No wait, since the platform restarts the instance within half a minute.
      - alert: LivenessFailing
        expr: operability_check_status{kind="liveness", status="fail"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} fails the liveness check {{ $labels.component }}:{{ $labels.measurement }}"

      # A standby, or an instance that drains, is unready on purpose. It matters once all are.
      - alert: LifecycleFailingEverywhere
        expr: >-
          min by (job, component, measurement)
          (operability_check_status{kind="lifecycle", status="fail"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.component }}:{{ $labels.measurement }} keeps every instance unready"

      # Pressure and optional dependencies never show worse than `warn`.
      - alert: CheckWarning
        expr: >-
          count by (job, component, measurement)
          (max by (job, instance, component, measurement)
          (operability_check_status{status="warn"}) == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }}: {{ $labels.component }}:{{ $labels.measurement }} warns on {{ $value }} instances"
