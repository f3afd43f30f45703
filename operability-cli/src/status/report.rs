//! What the instances have in common, and where they differ.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::instance::{Instance, Status};

pub(crate) struct Report {
    pub(super) instances: Vec<Instance>,
    /// Failures first, and then the most widespread.
    pub(super) problems: Vec<Problem>,
}

/// One check with one status, and the instances that show it.
#[derive(Serialize)]
pub(super) struct Problem {
    pub(super) key: String,
    pub(super) status: Status,
    /// Whether several instances showed their checks, and all have it.
    pub(super) everywhere: bool,
    pub(super) instances: Vec<String>,
    /// The first instance's.
    pub(super) output: Option<String>,
}

impl Report {
    pub(super) fn new(mut instances: Vec<Instance>) -> Self {
        mark_versions(&mut instances);
        let mut report = Self {
            instances,
            problems: Vec::new(),
        };
        let (mut problems, reporting) = (BTreeMap::new(), report.reporting());
        for instance in &report.instances {
            for check in &instance.checks {
                let problem = problems.entry((&check.key, check.status));
                let problem = problem.or_insert_with(|| Problem {
                    key: check.key.clone(),
                    status: check.status,
                    everywhere: false,
                    instances: Vec::new(),
                    output: check.output.clone(),
                });
                problem.instances.push(instance.label());
                problem.everywhere = reporting > 1 && problem.instances.len() >= reporting;
            }
        }
        let mut problems: Vec<_> = problems.into_values().collect();
        problems.sort_by_key(|problem| Reverse((problem.status, problem.instances.len())));
        report.problems = problems;
        report
    }

    /// How many instances showed their checks.
    pub(super) fn reporting(&self) -> usize {
        self.instances
            .iter()
            .filter(|it| it.status.is_some())
            .count()
    }

    pub(crate) fn passed(&self) -> bool {
        self.instances.iter().all(Instance::passes)
    }

    pub(crate) fn json(&self) -> Value {
        json!({
            "version": 1,
            "passed": self.passed(),
            "instances": self.instances,
            "problems": self.problems,
        })
    }
}

/// Marks each build but the most common one. In a tie there is no such build.
fn mark_versions(instances: &mut [Instance]) {
    let build = |instance: &Instance| {
        let build = (instance.version.clone(), instance.revision.clone());
        (build != (None, None)).then_some(build)
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for build in instances.iter().filter_map(build) {
        *counts.entry(build).or_default() += 1;
    }
    for instance in instances {
        instance.version_differs = build(instance).is_some_and(|own| {
            (counts.iter()).any(|(other, count)| *other != own && *count >= counts[&own])
        });
    }
}
