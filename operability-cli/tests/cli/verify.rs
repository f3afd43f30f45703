//! What `operability verify` finds.

use serde_json::{Value, json};

use crate::kit::{CHART, Ran, verify};

const WRONG: &str = "wrong-endpoint";
const NEVER: &str = "probe-never-passes";
const LATE: &str = "shutdown-does-not-fit";
const REFUSES: &str = "refuses-to-start";
const HIDDEN: &str = "unchecked-variable";

/// A sound pod, whose container's fields are then replaced by those in `changes`.
pub(crate) fn pod(changes: &str) -> Value {
    let mut container = json!({
        "name": "app",
        "ports": [{ "name": "http", "containerPort": 8080 }],
        "env": [{ "name": "OPERABILITY_STALL_TIMEOUT", "value": "1m" }, { "name": "PORT", "value": "8080" }],
        "livenessProbe": { "httpGet": { "path": "/-/live", "port": "http" } },
        "readinessProbe": { "httpGet": { "path": "/-/ready", "port": 8080 } },
    });
    let changes: Value = serde_saphyr::from_str(&format!("{{{changes}}}")).unwrap();
    for (key, value) in changes.as_object().unwrap() {
        container[key] = value.clone();
    }
    json!({
        "kind": "Pod",
        "metadata": { "name": "orders", "labels": { "app": "orders" } },
        "spec": { "containers": [container] },
    })
}

fn report(manifest: &Value) -> Ran {
    verify(&["--json"], manifest.to_string())
}

#[track_caller]
fn assert_finds(cases: &[(&str, &[&str])]) {
    for (changes, codes) in cases {
        let ran = report(&pod(changes));
        assert_eq!(ran.codes(), *codes, "{changes}\n{}", ran.stdout);
    }
}

#[test]
fn a_sound_chart_passes_and_its_sidecar_is_left_alone() {
    let report = verify(&["--json"], CHART).json(0);
    let app = json!({
        "file": "<stdin>", "kind": "Deployment", "name": "orders", "namespace": "shop", "container": "app",
    });
    let expected = json!({
        "version": 1, "passed": true, "assumed_defaults": true, "containers": [app], "findings": [],
    });
    assert_eq!(report, expected);
}

#[test]
fn a_container_can_be_chosen_by_name() {
    let codes = verify(&["--json", "--container", "proxy"], CHART).codes();
    assert_eq!(
        codes,
        [NEVER, "unchecked-probe", "no-readiness-probe", LATE]
    );
    verify(&["--container", "ap"], CHART)
        .refused("no container is called `ap`; the input has: app, proxy");
}

#[test]
fn any_one_sign_of_operability_selects_a_container() {
    let bare = |changes| {
        pod(&format!(
            "livenessProbe: ~, readinessProbe: ~, env: ~, {changes}"
        ))
    };
    report(&bare("image: a")).refused("nothing to verify");
    for sign in [
        "startupProbe: {httpGet: {path: /-/live, port: 8080}}",
        "startupProbe: {exec: {command: [/app, operability, probe, live, --port=8080]}}",
        "startupProbe: {exec: {command: [sh, -c, 'curl -f localhost:8080/-/live']}}",
    ] {
        assert_eq!(
            report(&bare(sign)).codes(),
            ["no-liveness-probe", "no-readiness-probe"]
        );
    }
    assert_eq!(
        report(&pod("livenessProbe: ~, readinessProbe: ~"))
            .codes()
            .len(),
        2
    );
}

#[test]
fn a_finding_names_the_file_the_object_the_field_the_effect_and_the_remedy() {
    let ran = verify(&[], CHART.replace("Seconds: 45", "Seconds: 40"));
    let expected = "\
error[shutdown-does-not-fit]: <stdin>: Deployment/orders in shop, container app
  field:   spec.template.spec.terminationGracePeriodSeconds
  problem: the preStop hook sleeps for 10s and the service's grace period is 35s, but Kubernetes kills the pod after 40s, which can cut requests that are still draining
  remedy:  set terminationGracePeriodSeconds to 45 or more, or OPERABILITY_GRACE_PERIOD to 30s
";
    assert!(
        ran.code == Some(1) && ran.stdout.starts_with(expected),
        "{ran:?}"
    );
}

#[test]
fn a_manifests_text_stays_text_on_a_terminal() {
    let ran = verify(
        &[],
        pod(r#"name: "a\e[2J\nb", livenessProbe: ~"#).to_string(),
    );
    assert!(ran.stdout.contains(r"container a\u{1b}[2J\nb"), "{ran:?}");
    assert!(!ran.stdout.contains('\u{1b}'));
}

#[test]
fn every_kind_with_a_pod_template_is_read() {
    let pod = pod("livenessProbe: {httpGet: {path: /-/ready, port: http}}");
    let usual = json!({ "spec": { "template": pod } });
    let kinds = [
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicaSet",
        "ReplicationController",
        "Job",
        "Rollout",
    ];
    let others = [
        ("Pod", pod.clone(), "spec"),
        ("PodTemplate", json!({ "template": pod }), "template.spec"),
        (
            "CronJob",
            json!({ "spec": { "jobTemplate": usual } }),
            "spec.jobTemplate.spec.template.spec",
        ),
    ];
    let kinds = kinds.map(|kind| (kind, usual.clone(), "spec.template.spec"));
    for (kind, mut object, spec) in kinds.into_iter().chain(others) {
        object["kind"] = kind.into();
        let finding = &report(&object).json(1)["findings"][0];
        assert_eq!(finding["kind"], kind);
        assert_eq!(
            finding["field"],
            format!("{spec}.containers[0].livenessProbe.httpGet.path")
        );
    }
}

#[test]
fn a_job_and_an_init_container_need_no_probes() {
    let bare = pod("livenessProbe: ~, readinessProbe: ~");
    assert!(
        report(&json!({ "kind": "Job", "spec": { "template": bare } }))
            .codes()
            .is_empty()
    );

    let mut with_init = pod("");
    with_init["spec"]["initContainers"] = bare["spec"]["containers"].clone();
    assert!(report(&with_init).codes().is_empty());
    with_init["spec"]["initContainers"][0]["restartPolicy"] = "Always".into();
    assert_eq!(report(&with_init).codes().len(), 2);
}

#[test]
fn http_probes_must_ask_the_right_path() {
    for (probe, path, codes) in [
        ("liveness", "/-/live?full", &[][..]),
        ("liveness", "-/live", &[]),
        ("startup", "/-/live", &[]),
        ("startup", "/-/ready", &[]),
        ("liveness", "/-/ready", &[WRONG]),
        ("readiness", "/-/live", &[WRONG]),
        ("liveness", "/-/status", &[WRONG]),
        ("readiness", "/-/status", &[WRONG]),
        ("startup", "/-/status", &[WRONG]),
        ("readiness", "/-/metrics", &[WRONG]),
        ("liveness", "/-/live/", &[NEVER]),
        ("liveness", "/-/Live", &[NEVER]),
        ("liveness", "/-/live ", &[NEVER]),
        ("liveness", "/-live", &[NEVER]),
        ("readiness", "//-/ready", &[NEVER]),
        ("readiness", "/-/raedy", &[NEVER]),
        ("readiness", "/ready", &["unchecked-probe"]),
        ("liveness", "/healthz", &["unchecked-probe"]),
        ("liveness", "/readyz", &["unchecked-probe", WRONG]),
    ] {
        assert_finds(&[(
            &format!("{probe}Probe: {{httpGet: {{path: '{path}', port: http}}}}"),
            codes,
        )]);
    }
}

#[test]
fn a_probe_must_reach_its_port() {
    assert_finds(&[
        (
            "livenessProbe: {httpGet: {path: /-/live, port: web}}",
            &[NEVER],
        ),
        (
            "livenessProbe: {httpGet: {path: /-/live, port: '8080'}}",
            &[NEVER],
        ),
        (
            "livenessProbe: {httpGet: {path: /-/live, port: 0}}",
            &[NEVER],
        ),
        ("livenessProbe: {httpGet: {path: /-/live}}", &[NEVER]),
        (
            "livenessProbe: {httpGet: {path: /-/live, port: 80}}",
            &["undeclared-port"],
        ),
        (
            "livenessProbe: {httpGet: {path: /-/live, port: 80}}, ports: ~",
            &[],
        ),
        ("livenessProbe: {tcpSocket: {port: http}}", &["tcp-probe"]),
        (
            "livenessProbe: {tcpSocket: {port: web}}",
            &[NEVER, "tcp-probe"],
        ),
    ]);
}

#[test]
fn grpc_probes_must_name_the_right_service() {
    assert_finds(&[
        (
            "livenessProbe: {grpc: {port: 8080, service: liveness}}",
            &[],
        ),
        ("readinessProbe: {grpc: {port: 8080}}", &[]),
        (
            "readinessProbe: {grpc: {port: 8080, service: readiness}}",
            &[],
        ),
        ("livenessProbe: {grpc: {port: 8080}}", &[WRONG]),
        ("livenessProbe: {grpc: {port: 8080, service: ''}}", &[WRONG]),
        (
            "readinessProbe: {grpc: {port: 8080, service: liveness}}",
            &[WRONG],
        ),
        (
            "livenessProbe: {grpc: {port: 8080, service: live}}",
            &[NEVER],
        ),
        ("readinessProbe: {grpc: {port: http}}", &[NEVER]),
    ]);
}

#[test]
fn exec_probes_are_read_as_the_binary_reads_them() {
    for (command, codes) in [
        ("/app, operability, probe, live, --port, '8080'", &[][..]),
        ("/app, operability, probe, --port, $(PORT), LIVE", &[]),
        (
            "sh, -c, 'exec /app operability probe live --port ${PORT} >/dev/null || exit 1'",
            &[],
        ),
        ("sh, -c, '/app operability probe live --port $UNSEEN'", &[]),
        ("/grpc_health_probe, '-addr=:8080', -service=liveness", &[]),
        ("/app, operability, probe, ready, --port, '8080'", &[WRONG]),
        (
            "bash, -ec, '/app operability probe ready --port $UNSEEN'",
            &[WRONG],
        ),
        ("wget, -qO-, 'http://localhost:8080/-/status'", &[WRONG]),
        ("/grpc_health_probe, '-addr=:8080'", &[WRONG]),
        ("/app, operability, probe, status, --port, '8080'", &[NEVER]),
        ("/app, operability, probe, live", &[NEVER]),
        ("/app, operability, probe, live, --port, $PORT", &[NEVER]),
        ("/app operability probe live --port 8080", &[NEVER]),
        ("operability, probe, live, --port, '8080'", &[NEVER]),
        (
            "/app, operability, probe, live, --port, '80'",
            &["undeclared-port"],
        ),
        ("/check.sh", &["unchecked-probe"]),
    ] {
        assert_finds(&[(
            &format!("livenessProbe: {{exec: {{command: [{command}]}}}}"),
            codes,
        )]);
    }
}

#[test]
fn a_pre_stop_sleep_counts_to_the_second_however_it_is_written() {
    let exec = |command: &str| format!("exec: {{command: [{command}]}}");
    let unsure: &[&str] = &["unchecked-pre-stop"];
    for (hook, seconds, others) in [
        ("sleep: {seconds: 10}".to_owned(), 10, &[][..]),
        (exec("sleep, '10'"), 10, &[]),
        (exec("/usr/bin/sleep, 1m, 0.5s"), 61, &[]),
        (
            exec("sh, -c, 'sleep 5 && echo bye >&2; /bin/sleep \"2\" # wait'"),
            7,
            &[],
        ),
        (exec("/bin/bash, -ec, 'sleep $PORT'"), 8080, &[]),
        (exec("sh, -c, '/flush || true; sleep 3'"), 3, unsure),
        (
            exec("sh, -c, 'while test -e /busy; do sleep 9; done; sleep 1'"),
            1,
            unsure,
        ),
        (exec("sh, -c, 'sleep $UNSEEN'"), 0, unsure),
        ("httpGet: {path: /stop, port: http}".to_owned(), 0, unsure),
    ] {
        let mut pod = pod(&format!("lifecycle: {{preStop: {{{hook}}}}}"));
        pod["spec"]["terminationGracePeriodSeconds"] = (30 + seconds).into();
        assert_eq!(report(&pod).codes(), others, "{hook}");
        pod["spec"]["terminationGracePeriodSeconds"] = (29 + seconds).into();
        assert_eq!(report(&pod).codes(), [others, &[LATE]].concat(), "{hook}");
    }
    assert_finds(&[("lifecycle: {preStop: {sleep: {seconds: 1}}}", &[LATE])]);
}

/// `NAME=value` for each variable. The value `?` comes from a Secret.
fn env(variables: &str) -> String {
    let entries = variables.split(' ').map(|variable| {
        let (name, value) = variable.split_once('=').unwrap();
        let name = name.replace('*', "OPERABILITY_");
        match value {
            "?" => json!({ "name": name, "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } }),
            _ => json!({ "name": name, "value": value }),
        }
    });
    format!("env: {}", entries.collect::<Value>())
}

#[test]
fn variables_are_judged_as_start_up_judges_them() {
    for (variables, codes) in [
        ("*DRAIN_TIMEOUT=10S *GRACE_PERIOD=", &[][..]),
        ("*DRAIN_TIMEOUT=soon *DRAIN_TIMEOUT=1s", &[]),
        ("N=10 *DRAIN_TIMEOUT=$(N)s", &[]),
        ("*DRAIN_TIMEOUT=$(N)s N=10", &[REFUSES]),
        ("N=10 *DRAIN_TIMEOUT=$$(N)s", &[REFUSES]),
        ("*DRAIN_TIMEOUT=10", &[REFUSES]),
        ("*DRAIN_TIMEOUT=21s", &[REFUSES]),
        ("*STALL_TIMEOUT=0s", &[REFUSES]),
        ("*DISABLE=lifecycle:phase", &[REFUSES]),
        ("*GRACE_PERIOD=30s1ms", &[LATE]),
        ("*GRACE_PERIOS=1m", &["unknown-variable"]),
        ("*SHUTDOWN_DELAY=0s", &["no-delay"]),
        // The hidden value could make these fit, or not.
        ("*GRACE_PERIOD=? *DRAIN_TIMEOUT=1h", &[HIDDEN]),
        ("*DRAIN_TIMEOUT=? *GRACE_PERIOD=10s", &[HIDDEN]),
        ("N=? *GRACE_PERIOD=$(N)s", &[HIDDEN]),
        // No hidden value could mend these.
        ("*DRAIN_TIMEOUT=? *GRACE_PERIOD=1m", &[HIDDEN, LATE]),
        ("*DRAIN_TIMEOUT=? *STALL_TIMEOUT=0", &[HIDDEN, REFUSES]),
    ] {
        assert_finds(&[(&env(variables), codes)]);
    }
}

#[test]
fn variables_that_double_each_other_are_left_unchecked() {
    let doubling = (0..60).map(|n| format!("V{}=$(V{n})$(V{n})", n + 1));
    let doubling = doubling.collect::<Vec<_>>().join(" ");
    assert_finds(&[(&env(&format!("V0=a {doubling} *DISABLE=$(V60)")), &[HIDDEN])]);
}

#[test]
fn a_source_of_variables_is_never_guessed_at_or_printed() {
    let pod = pod("envFrom: [{secretRef: {name: s}}, {prefix: DB_, configMapRef: {name: c}}]");
    assert_eq!(report(&pod).codes(), [HIDDEN]);
    for (key, codes) in [("TOKEN", &[][..]), ("OPERABILITY_GRACE_PERIOD", &[HIDDEN])] {
        let secret = json!({ "kind": "Secret", "metadata": { "name": "s" }, "stringData": { key: "hunter2" } });
        let ran = report(&json!({ "kind": "List", "items": [pod, secret] }));
        assert_eq!(ran.codes(), codes);
        assert!(!ran.stdout.contains("hunter2"));
    }
}

#[test]
fn an_ingress_that_reaches_the_endpoints_gets_advice() {
    let to = |path: &str, service: &str| json!({ "path": path, "pathType": "Prefix", "backend": { "service": { "name": service } } });
    let service = |name: &str| json!({ "kind": "Service", "metadata": { "name": name }, "spec": { "selector": { "app": name } } });
    let (none, rewrite) = (
        json!({}),
        json!({ "nginx.ingress.kubernetes.io/rewrite-target": "/$2" }),
    );
    let denial =
        json!({ "nginx.ingress.kubernetes.io/server-snippet": "location ^~ /-/ { return 404; }" });
    for (paths, annotations, exposes) in [
        (json!([to("/", "orders")]), &none, true),
        (json!([to("/", "not-in-the-input")]), &none, true),
        (
            json!([to("/api", "orders"), to("/-", "orders")]),
            &none,
            true,
        ),
        (json!([to("/api(/|$)(.*)", "orders")]), &rewrite, true),
        (json!([to("/api", "orders")]), &none, false),
        (json!([to("/", "other")]), &none, false),
        (
            json!([to("/", "orders"), to("/-", "nowhere")]),
            &none,
            false,
        ),
        (json!([to("/", "orders")]), &denial, false),
    ] {
        let ingress = json!({
            "kind": "Ingress",
            "metadata": { "name": "shop", "annotations": annotations },
            "spec": { "rules": [{ "http": { "paths": paths } }] },
        });
        let ran = report(&json!([
            pod(""),
            service("orders"),
            service("other"),
            ingress
        ]));
        assert_eq!(
            ran.codes(),
            ["ingress-exposes-endpoints"][..exposes.into()],
            "{paths}"
        );
        assert_eq!(ran.code, Some(0));
    }
}

#[test]
fn started_suits_the_startup_probe_and_no_other() {
    let command = "{exec: {command: [/app, operability, probe, started, --port=8080]}}";
    for asking in ["{httpGet: {path: /-/started, port: 8080}}", command] {
        assert_finds(&[
            (&format!("startupProbe: {asking}"), &[]),
            (&format!("livenessProbe: {asking}"), &[WRONG]),
            (&format!("readinessProbe: {asking}"), &[WRONG]),
        ]);
    }
    for slip in ["/-/startd", "/-started"] {
        let ran = report(&pod(&format!(
            "startupProbe: {{httpGet: {{path: {slip}, port: 8080}}}}"
        )));
        assert_eq!(ran.codes(), [NEVER]);
        assert_eq!(ran.json(1)["findings"][0]["remedy"], "ask /-/started");
    }
}
