//! The nodes, and what each is running.

use askama::Template;
use axum::response::Response;

use super::{Frame, html};
use crate::{
    Node, RunInProgress,
    admin::{Shared, problem::Answer},
};

#[derive(Template)]
#[template(path = "nodes.html")]
struct Nodes {
    frame: Frame,
    nodes: Vec<Node>,
    running: Vec<RunInProgress>,
}

impl Nodes {
    /// A restarted node can have the name of the dead one before it.
    fn runs_on(&self, node: &Node) -> Vec<&RunInProgress> {
        let was_started_here = |run: &&RunInProgress| {
            let namesakes = self
                .nodes
                .iter()
                .filter(|other| Some(&other.name) == run.node.as_ref() && other.started_at <= run.started_at);
            namesakes.map(|other| other.started_at).max() == Some(node.started_at)
                && run.node.as_ref() == Some(&node.name)
        };
        self.running.iter().filter(was_started_here).collect()
    }

    fn local_runs(&self) -> Vec<&RunInProgress> {
        self.running.iter().filter(|run| run.node.is_none()).collect()
    }
}

pub(super) async fn show(app: Shared, frame: Frame) -> Answer<Response> {
    let (nodes, activity) = (app.scheduler.nodes(), app.scheduler.activity(0));
    Ok(html(&Nodes { frame, nodes: nodes.await?, running: activity.await?.running }))
}
