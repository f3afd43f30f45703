//! A whole Deployment, so that it can be applied as it is.

use std::fmt::Write;

use super::text::{comment, quoted, unexpanded};
use super::{LIVENESS, Plan, READINESS, STARTUP, Timing, advice};

pub(super) fn deployment(plan: &Plan) -> String {
    let (name, image) = (quoted(&plan.name), quoted(&plan.image));
    let (port, grace, advice) = (plan.port, plan.grace, comment(&advice::all(plan)));
    let mut yaml = format!(
        r#"{advice}apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {name}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {name}
    spec:
      # The delay does the job of a preStop sleep. If you keep one, add its time to this.
      terminationGracePeriodSeconds: {grace}
      containers:
        - name: {name}
          image: {image}
          ports:
            - containerPort: {port}
          env:
            - name: K8S_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: K8S_NAMESPACE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: "k8s.pod.name=$(K8S_POD_NAME),k8s.namespace.name=$(K8S_NAMESPACE_NAME)"
"#
    );
    for (name, value) in &plan.variables {
        let value = unexpanded(value);
        let _ = writeln!(
            yaml,
            "            - name: {name}\n              value: {value}"
        );
    }

    let (startup, why) = match &plan.holds_readiness {
        Some(key) => (
            "live",
            format!("Not /-/ready: {} can hold that back, and the pod would restart for ever.", quoted(key)),
        ),
        None => (
            "ready",
            "Make this /-/live if `main` adds a check that can hold readiness, or starts withdrawn.".to_owned(),
        ),
    };
    let _ = writeln!(yaml, "          # {why}");
    yaml + &probe("startup", startup, port, STARTUP)
        + &probe("liveness", "live", port, LIVENESS)
        + &probe("readiness", "ready", port, READINESS)
}

fn probe(kind: &str, endpoint: &str, port: u16, timing: Timing) -> String {
    let (period, timeout, failures) = (timing.period, timing.timeout, timing.failures);
    format!(
        "          {kind}Probe:
            httpGet:
              path: /-/{endpoint}
              port: {port}
            periodSeconds: {period}
            timeoutSeconds: {timeout}
            failureThreshold: {failures}
"
    )
}
