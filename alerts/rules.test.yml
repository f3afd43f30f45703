# promtool test rules rules.test.yml
rule_files: [rules.yml]
tests:
  - name: an outage is one alert, and a blip is none
    interval: 1m
    input_series:
      - series: operability_check_status{job="shop", instance="a", component="db", measurement="up", kind="dependency", status="fail"}
        values: 0 1 0 1 1 1 0
      - series: operability_check_status{job="shop", instance="b", component="db", measurement="up", kind="dependency", status="fail"}
        values: 0 1 0 1 1 1 0
      - series: operability_check_status{job="shop", instance="a", component="db", measurement="up", kind="dependency", status="pass"}
        values: 1 0 1 0 0 0 1
      - series: operability_check_status{job="shop", instance="a", component="db", measurement="up", kind="dependency", status="fail", component_id="replica"}
        values: 0 1 0 1 1 1 0
    alert_rule_test:
      - { alertname: DependencyFailing, eval_time: 1m }
      - { alertname: DependencyFailing, eval_time: 4m }
      - alertname: DependencyFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: shop, component: db, measurement: up, severity: critical }
            exp_annotations: { summary: "shop: db:up fails on 2 instances" }
      - { alertname: DependencyFailing, eval_time: 6m }

  - name: liveness alerts at once
    interval: 1m
    input_series:
      - series: operability_check_status{job="shop", instance="a", component="ledger", measurement="lock", kind="liveness", status="fail"}
        values: 0 1
    alert_rule_test:
      - { alertname: LivenessFailing, eval_time: 0m }
      - alertname: LivenessFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: { job: shop, instance: a, component: ledger, measurement: lock, kind: liveness, status: fail, severity: critical }
            exp_annotations: { summary: "a fails the liveness check ledger:lock" }

  - name: a standby alerts only once there is no leader
    interval: 1m
    input_series:
      - series: operability_check_status{job="shop", instance="a", component="leader", measurement="elected", kind="lifecycle", status="fail"}
        values: 1x20
      - series: operability_check_status{job="shop", instance="b", component="leader", measurement="elected", kind="lifecycle", status="fail"}
        values: 0x9 1x10
    alert_rule_test:
      - { alertname: LifecycleFailingEverywhere, eval_time: 14m }
      - alertname: LifecycleFailingEverywhere
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: shop, component: leader, measurement: elected, severity: critical }
            exp_annotations: { summary: "shop: leader:elected keeps every instance unready" }

  - name: a warning alerts once it lasts
    interval: 1m
    input_series:
      - series: operability_check_status{job="shop", instance="a", component="memory", measurement="utilization", kind="pressure", status="warn"}
        values: 1x20
    alert_rule_test:
      - { alertname: CheckWarning, eval_time: 14m }
      - alertname: CheckWarning
        eval_time: 15m
        exp_alerts:
          - exp_labels: { job: shop, component: memory, measurement: utilization, severity: warning }
            exp_annotations: { summary: "shop: memory:utilization warns on 1 instances" }
