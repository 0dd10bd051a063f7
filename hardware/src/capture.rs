//! Captures a plan's graphs.

use lanecast_model::GraphId;

use crate::{
    driver::{Command, GraphHandle},
    error::Error,
    handles::{self, Owned},
    issue::Issuer,
    plan::Plan,
};

pub(crate) fn with_graphs(mut plan: Plan) -> Result<Plan, Error> {
    for id in plan.program.graphs.indices() {
        let graph = capture(&plan, id)?;
        plan.graphs.push(graph);
    }
    Ok(plan)
}

/// Each branch is forked from a stream that exists only for this, and joined to it again.
fn capture(plan: &Plan, id: GraphId) -> Result<Owned<GraphHandle>, Error> {
    let (driver, graph) = (&plan.machine.driver, &plan.program.graphs[id]);
    let home = plan.gpu_of(graph.lane);
    driver.bind(home)?;
    let origin = handles::stream(driver, true, 0)?;
    let fork = handles::event(driver, false)?;
    handles::graph(driver, origin.handle, || {
        driver.enqueue(origin.handle, Command::Record(fork.handle))?;
        let mut issuer = Issuer::new(plan, &[])?;
        graph
            .branches
            .iter()
            .try_for_each(|&branch| issuer.enqueue(branch, Command::Wait(fork.handle)))?;
        issuer.issue_graph(id)?;
        for &branch in &graph.branches {
            driver.bind(plan.gpu_of(branch))?;
            let join = handles::event(driver, false)?;
            driver.enqueue(plan.stream(branch), Command::Record(join.handle))?;
            driver.bind(home)?;
            driver.enqueue(origin.handle, Command::Wait(join.handle))?;
        }
        driver.bind(home)
    })
}
