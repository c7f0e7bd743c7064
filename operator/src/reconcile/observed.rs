//! A tenant's objects as they are, and what its pods say of themselves.

use spoor_process::report::{CorrelationReport, GraphReport};

use crate::{
    api::{Component, Kind},
    autoscale::PodReport,
    inventory::{Child, Children, Detail, Pod, Workload},
};

#[derive(Default)]
pub struct Observed {
    pub children: Children,
    /// From the ready pods that answered.
    pub reports: Vec<PodReport>,
}

impl Observed {
    pub fn detail(&self, kind: Kind, name: &str) -> Option<&Detail> {
        let entry = self.children.get(&(kind, name.to_owned()))?;
        Some(&entry.child.detail)
    }

    pub fn workload(&self, component: Component) -> Option<&Workload> {
        self.of(component).find_map(|child| match &child.detail {
            Detail::Deployment(workload) => Some(workload),
            _ => None,
        })
    }

    /// The pods that have not ended, each with its UID.
    pub fn pods(&self, component: Component) -> impl Iterator<Item = (&str, &Pod)> {
        self.of(component).filter_map(|child| match &child.detail {
            Detail::Pod(pod) if !pod.finished => Some((child.uid.as_str(), pod)),
            _ => None,
        })
    }

    pub fn bus_problem(&self) -> Option<String> {
        for pod in &self.reports {
            if let Some(problem) = &pod.report.bus_problem {
                return Some(format!("{}: {problem}", pod.component.name()));
            }
        }
        None
    }

    /// Why a component's pods are not starting, or keep failing.
    pub fn pod_problem(&self, component: Component) -> Option<String> {
        let of_pod = self.pods(component).find_map(|(_, pod)| pod.problem.as_ref());
        let of_deployment = self.workload(component).and_then(|workload| workload.problem.as_ref());
        let problem = of_pod.or(of_deployment)?;
        Some(format!("{}: {problem}", component.name()))
    }

    pub fn graph_report(&self) -> Option<&GraphReport> {
        self.reports.iter().find_map(|pod| pod.report.graph.as_ref())
    }

    pub fn correlation_report(&self) -> Option<&CorrelationReport> {
        self.reports.iter().find_map(|pod| pod.report.correlation.as_ref())
    }

    fn of(&self, component: Component) -> impl Iterator<Item = &Child> {
        self.children.values().map(|entry| &entry.child).filter(move |child| child.component == Some(component))
    }
}
