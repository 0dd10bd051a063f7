//! Simulates what a program takes after each set of rewrites.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, MutexGuard},
};

use lanecast_model::{Outcome, Schedule, Time, simulate};

use crate::{
    MemoryNeed, Rewrite,
    fix::{Refusal, Rewriter, Setting},
};

pub(super) type Rewrites = BTreeSet<Rewrite>;

#[derive(Clone)]
pub(super) struct Price {
    pub(super) outcome: Outcome,
    /// The rewrites that found something to change.
    pub(super) made: Rewrites,
}

/// Remembers its answers, since a plan asks for the same sets again and again.
pub(super) struct Prices<'a> {
    pub(super) written: &'a Schedule,
    rewriter: Rewriter<'a>,
    /// The time of its one-off costs, which no rewrite changes.
    pub(super) one_off: Time,
    known: Mutex<HashMap<Rewrites, Result<Price, Refusal>>>,
}

impl<'a> Prices<'a> {
    /// `outcome` is that of the program as it is.
    pub(super) fn new(
        written: &'a Schedule,
        rewriter: Rewriter<'a>,
        outcome: Outcome,
        one_off: Time,
    ) -> Self {
        let unchanged = (Rewrites::new(), Ok(Price { outcome, made: Rewrites::new() }));
        Self { written, rewriter, one_off, known: Mutex::new([unchanged].into()) }
    }

    /// With its loops written out.
    pub(super) fn schedule(&self) -> &Schedule {
        &self.rewriter.unchanged
    }

    pub(super) fn setting(&self, rewrites: &Rewrites) -> Setting<'a> {
        self.rewriter.after(rewrites).0
    }

    /// The same, and makes room: no other is kept.
    pub(super) fn last_setting(&self, rewrites: &Rewrites) -> Setting<'a> {
        let setting = self.setting(rewrites);
        self.rewriter.forget();
        setting
    }

    /// Refused if one of the rewrites is not safe, or if the program then does not fit.
    pub(super) fn after(&self, rewrites: &Rewrites) -> Result<Price, Refusal> {
        if let Some(price) = self.known().get(rewrites) {
            return price.clone();
        }
        let price = self.work_out(rewrites);
        self.known().insert(rewrites.clone(), price.clone());
        price
    }

    fn work_out(&self, rewrites: &Rewrites) -> Result<Price, Refusal> {
        let (setting, refusals) = self.rewriter.after(rewrites);
        let mut made = rewrites.clone();
        for (rewrite, refusal) in refusals {
            if !matches!(refusal, Refusal::NothingToChange) {
                return Err(refusal);
            }
            made.remove(&rewrite);
        }
        if let Some(price) = self.known().get(&made) {
            return price.clone();
        }
        if let Some(shortage) = MemoryNeed::shortage(&setting.version, &setting.profile) {
            return Err(Refusal::DoesNotFit(shortage));
        }
        Ok(Price { outcome: simulate(&setting.version, &setting.profile)?, made })
    }

    fn known(&self) -> MutexGuard<'_, HashMap<Rewrites, Result<Price, Refusal>>> {
        self.known.lock().expect("nothing panics while it holds the lock")
    }
}
