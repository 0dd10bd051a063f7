//! Simulates only those of the usual plans that may win, for studies that tune many times.
//!
//! Plans that differ only in their streams form a row. The rows are scouted from the fewest chunks
//! up, each for as long as more streams pay. Only those that come near the fastest are then filled.
//! Of 1500 random pipelines, that picked another plan than the full search for 5, each within 0.5% of
//! its time. The largest miss that has been seen is 3%.

use std::collections::BTreeMap;

use lanecast_model::{Error, Time};

use super::{
    candidate::Candidate,
    plan::Plan,
    tuner::{TIE, TIE_OF_STREAMS, Tuner},
};

/// Up to here each further buffer can matter on its own: three let the stages overlap, and four
/// are the first to divide the usual numbers of chunks.
const BUFFERS_ALWAYS_TRIED: u32 = 4;
/// So few chunks are quickly simulated, and follow no trend.
const FEW_CHUNKS: u64 = 16;
/// A row that is this close to the fastest may overtake it by small gains.
const NEAR: f64 = 1.02;
/// Those gains come in the first turn, so with more chunks than this they are too small.
const MANY_CHUNKS: u64 = 64;

struct Row<'a> {
    /// From the fewest buffers up.
    untried: &'a [Plan],
    fastest: Time,
    /// Whether it has had streams enough, and so says what finer chunks would take.
    has_levelled: bool,
}

pub(super) struct Scout<'a> {
    tuner: &'a Tuner<'a>,
    candidates: Vec<Candidate>,
    fastest: Time,
}

impl<'a> Scout<'a> {
    pub(super) fn candidates(
        tuner: &'a Tuner<'a>,
        mut plans: Vec<Plan>,
    ) -> Result<Vec<Candidate>, Error> {
        let row_of = |plan: &Plan| (plan.chunks, plan.order);
        plans.sort_by_key(|plan| (row_of(plan), plan.buffers));
        let mut scout = Self { tuner, candidates: Vec::new(), fastest: Time::MAX };
        let mut rows = Vec::new();
        let mut last_by_order = BTreeMap::new();
        for plans in plans.chunk_by(|a, b| row_of(a) == row_of(b)) {
            let plan = &plans[0];
            let is_hopeless = |&(coarser, time): &(&Plan, Time)| {
                time - tuner.bounds().gain_of_finer(coarser, plan) > scout.fastest.scaled(TIE)
            };
            if last_by_order.get(&plan.order).is_some_and(is_hopeless) {
                continue;
            }
            let row = scout.while_streams_pay(plans)?;
            if row.has_levelled {
                last_by_order.insert(plan.order, (plan, row.fastest));
            }
            rows.push(row);
        }
        rows.iter().try_for_each(|row| scout.fill(row))?;
        Ok(scout.candidates)
    }

    fn while_streams_pay<'p>(&mut self, plans: &'p [Plan]) -> Result<Row<'p>, Error> {
        let mut row = Row { untried: plans, fastest: Time::MAX, has_levelled: false };
        while !row.has_levelled
            && let Some(plan) = row.untried.split_off_first()
        {
            let Some(total) = self.try_plan(plan)? else { continue };
            let follows_trend = plan.chunks > FEW_CHUNKS && plan.buffers >= BUFFERS_ALWAYS_TRIED;
            row.has_levelled = follows_trend && total.scaled(TIE) >= row.fastest;
            row.fastest = row.fastest.min(total);
        }
        Ok(row)
    }

    /// Small gains add up with the streams, so the most streams show whether there are any.
    fn fill(&mut self, row: &Row) -> Result<(), Error> {
        let Some((most, between)) = row.untried.split_last() else { return Ok(()) };
        let margin = if most.chunks <= MANY_CHUNKS { NEAR } else { 1.0 };
        let is_near = row.fastest <= self.fastest.scaled(margin);
        if is_near && self.try_plan(most)?.is_some_and(|total| total < row.fastest) {
            for plan in between {
                self.try_plan(plan)?;
            }
        }
        Ok(())
    }

    /// Gives its time, unless its bound shows that it cannot win.
    fn try_plan(&mut self, plan: &Plan) -> Result<Option<Time>, Error> {
        if self.tuner.bounds().of_plan(plan) > self.fastest.scaled(TIE_OF_STREAMS) {
            return Ok(None);
        }
        let candidate = self.tuner.candidate(plan)?;
        self.candidates.push(candidate);
        self.fastest = self.fastest.min(candidate.total);
        Ok(Some(candidate.total))
    }
}
