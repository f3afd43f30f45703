//! Does an Ingress let the world read `/-/`?

use crate::verify::field::Field;
use crate::verify::finding::{Finding, Findings, Rule};
use crate::verify::workload::{Container, Inventory, Object};

pub(in crate::verify) fn check<'a>(
    inventory: &Inventory<'a>,
    containers: &[Container<'a>],
) -> Vec<Finding> {
    let mut all = Vec::new();
    for &object in inventory.objects.iter().filter(|it| it.kind == "Ingress") {
        let ingress = Ingress {
            object,
            inventory,
            containers,
        };
        let mut findings = Findings::about(object.place());
        for field in ingress.openings() {
            findings.add(
                Rule::EXPOSED,
                &field.path,
                "this sends requests for /-/ to the service, which then shows its status, info \
                 and metrics to everyone unless the controller adds a header such as X-Forwarded-For",
                "send /- to another backend or deny it there, or set a guard in the service",
            );
        }
        all.extend(findings.all);
    }
    all
}

struct Ingress<'a, 'b> {
    object: Object<'a>,
    inventory: &'b Inventory<'a>,
    containers: &'b [Container<'a>],
}

impl<'a> Ingress<'a, '_> {
    /// The fields that lead to `/-/` on a checked container.
    fn openings(&self) -> Vec<Field<'a>> {
        // Each controller has its own annotations for denying a path, so any mention counts.
        if self.annotations().any(|(_, value)| value.contains("/-")) {
            return Vec::new();
        }
        let spec = self.object.root().at("spec");
        let strips_prefix = self.annotations().any(|(key, value)| {
            key.ends_with("/rewrite-target") && value.trim_start_matches('/').starts_with('$')
        });
        let (mut openings, mut falls_through) = (Vec::new(), spec.at("rules").items().is_empty());
        for rule in spec.at("rules").items() {
            let paths = rule.at("http.paths").items();
            let is_diverted = |it: &Field<'a>| {
                path(it).contains("/-")
                    && !is_exact(it)
                    && self.leads_here(&it.at("backend")) != Some(true)
            };
            if paths.iter().any(is_diverted) {
                continue;
            }
            falls_through |= !paths.iter().any(matches_everything);
            let exposing = paths.iter().filter(|it| {
                let names_ours = path(it).starts_with("/-")
                    && !["/-/live", "/-/ready", "/-/started"].contains(&path(it));
                let covers = matches_everything(it)
                    || names_ours
                    || (strips_prefix && path(it).contains("(.*)"));
                covers && self.leads_here(&it.at("backend")) != Some(false)
            });
            openings.extend(exposing.map(|it| it.at("path")));
        }
        let default = spec.get("defaultBackend").filter(|_| falls_through);
        openings.extend(default.filter(|backend| self.leads_here(backend) != Some(false)));
        openings
    }

    fn annotations(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let annotations = self.object.value["metadata"]["annotations"].as_object();
        let annotations = annotations.into_iter().flatten();
        annotations.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }

    /// Whether the backend selects a checked pod. `None` if its Service is not in the input.
    fn leads_here(&self, backend: &Field<'a>) -> Option<bool> {
        let Some(name) = backend.at("service.name").text() else {
            return Some(false);
        };
        let service = self.inventory.find("Service", name, &self.object)?;
        let selector = service.value["spec"]["selector"].as_object();
        let Some(selector) = selector.filter(|selector| !selector.is_empty()) else {
            return Some(false);
        };
        Some(self.containers.iter().any(|container| {
            let labels = &container.pod.value["metadata"]["labels"];
            container.object.is_beside(&service)
                && selector.iter().all(|(key, value)| labels[key] == *value)
        }))
    }
}

fn path<'a>(entry: &Field<'a>) -> &'a str {
    entry.at("path").text().unwrap_or_default()
}

fn is_exact(entry: &Field<'_>) -> bool {
    entry.at("pathType").text() == Some("Exact")
}

fn matches_everything(entry: &Field<'_>) -> bool {
    let everything = ["", "/", "/*", "/.*", "/(.*)", "/?(.*)", "/()(.*)"];
    !is_exact(entry) && everything.contains(&path(entry))
}
