//! Times a program as a whole, or operation by operation.

use std::time::Duration;

use lanecast_model::{Cursor, Program, Site, ThreadId, Time};

use crate::{
    capture::with_graphs,
    error::Error,
    handles,
    machine::Machine,
    plan::Plan,
    results::{OpTime, Run},
    threads::{self, WarmUp},
    workload::Workload,
};

/// A fresh thread makes its calls more slowly for up to this long.
const WARM_UP: Duration = Duration::from_millis(5);
/// Each traced operation takes two events.
const MOST_TRACED_CALLS: u64 = 100_000;
/// The events keep the times of the last of this many runs.
const TRACED_RUNS: u32 = 3;

pub(crate) fn run_once(
    program: &Program,
    machine: &Machine,
    workload: &dyn Workload,
) -> Result<(), Error> {
    threads::run(&with_graphs(Plan::new(program, machine, workload)?)?, WarmUp::default(), 1, &[])
        .map(drop)
}

pub(crate) fn time(
    program: &Program,
    machine: &Machine,
    workload: &dyn Workload,
    warm_up: u32,
    runs: u32,
) -> Result<Vec<Run>, Error> {
    let plan = with_graphs(Plan::new(program, machine, workload)?)?;
    // The first run is slow for reasons of its own.
    threads::run(&plan, WarmUp { runs: warm_up.max(1), time: WARM_UP }, runs, &[])
}

pub(crate) fn trace(
    program: &Program,
    machine: &Machine,
    workload: &dyn Workload,
) -> Result<Vec<OpTime>, Error> {
    if program.devices() > 1
        || program.threads().len() > 1
        || program.schedule.calls() > MOST_TRACED_CALLS
    {
        return Err(Error::Schedule(lanecast_model::Error::new(format!(
            "single operations are timed on one GPU and one host thread, for at most {MOST_TRACED_CALLS} calls"
        ))));
    }
    let (driver, sites) = (&machine.driver, sites_outside_graphs(program));
    let plan = with_graphs(Plan::new(program, machine, workload)?)?;
    driver.bind(0)?;
    let pair = |_| Ok([handles::event(driver, true)?, handles::event(driver, true)?]);
    let events: Vec<_> = sites.iter().map(pair).collect::<Result<_, Error>>()?;
    let stamps: Vec<_> =
        events.iter().map(|[before, after]| [before.handle, after.handle]).collect();
    threads::run(&plan, WarmUp::default(), TRACED_RUNS, &stamps)?;

    let mut offsets = Vec::new();
    for &[before, after] in &stamps {
        let since_first = |event| driver.micros_between(stamps[0][0], event);
        offsets.push([since_first(before)?, since_first(after)?]);
    }
    let earliest = offsets.iter().map(|&[start, _]| start).fold(0.0, f64::min);
    let op_time = |(site, times): (Site, [f64; 2])| {
        let [start, end] = times.map(|micros| Time::from_micros(micros - earliest));
        OpTime { site, start, end }
    };
    Ok(sites.into_iter().zip(offsets).map(op_time).collect())
}

/// The site of each copy, kernel and memset that the main thread issues by a call of its own.
fn sites_outside_graphs(program: &Program) -> Vec<Site> {
    let calls = Cursor::of_thread(program, ThreadId::MAIN).map(|id| &program.calls[id]);
    calls.filter(|call| program.issues_by_own_call(call)).map(|call| call.site).collect()
}
